import { randomBytes } from 'node:crypto';
import { eventually } from '../support/eventually';
import type { Json } from './api';
import type { Cluster } from './cluster';
import { run } from './command';
import { Daemon } from './daemon';
import { Host } from './host';
import { BACKEND_PORT } from './manifests';
import type { Pod } from './pod';

/** A machine that stands in for a virtual one. Its only way out is a cable to a bridge in a launcher pod. */
export class Guest extends Host {
  #cables = 0;

  /** It answers as a test pod does. Addresses carry their prefix length. */
  static async boot(cluster: Cluster, name: string, addresses: readonly string[]): Promise<Guest> {
    const guest = new Guest(cluster.site, name);
    await guest.powerOn();
    await guest.ip(
      `link add eth0 up address 02:${randomBytes(5).toString('hex').match(/../g)!.join(':')} type bridge mcast_snooping 0`,
      ...addresses.map(
        (address) => `address add ${address} dev eth0${address.includes(':') ? ' nodad' : ''}`,
      ),
    );
    await new Daemon(guest, 'probe').start([guest.probe, 'serve', `${BACKEND_PORT}`]);
    return guest;
  }

  /**
   * Rewires the pod's `net1` as KubeVirt's bridge binding does, and moves the guest there. A cable to an earlier
   * launcher still receives, so no frame is lost while the network learns of the move. Only one cable sends at
   * a time: after a broadcast by both, each node's bridge would take the guest to be on the other.
   */
  async runIn(launcher: Pod): Promise<void> {
    const cable = `cable${++this.#cables}`;
    const commands = [
      'link add k6t-net1 up type bridge mcast_snooping 0',
      'link set net1 down',
      'address flush dev net1',
      'link set net1 name net1-nic',
      'link set net1-nic master k6t-net1 up',
      `link add tap0 up master k6t-net1 type veth peer name ${cable} netns ${this.pid}`,
    ];
    await run(['nsenter', `--net=${launcher.netns}`, 'ip', '-batch', '-'], { input: commands.join('\n') });
    await this.ip(
      `link set ${cable} master eth0`,
      `link set ${cable} type bridge_slave isolated on learning off`,
      `link set ${cable} up`,
    );
    // A bridge takes up a port within a second of its carrier.
    const [{ link_index: index }] = JSON.parse(
      await launcher.run(['ip', '-json', 'link', 'show', 'net1-nic']),
    );
    const ports = [
      [this, 'ifname', cable],
      [launcher, 'ifname', 'tap0'],
      [launcher, 'ifname', 'net1-nic'],
      [launcher.node, 'ifindex', index],
    ] as const;
    for (const [machine, key, value] of ports) {
      const isUp = (port: Json): boolean => port[key] === value && port.state === 'forwarding';
      await eventually(async () => JSON.parse(await machine.run(['bridge', '-json', 'link'])).some(isUp));
    }
    await this.#sendBy(cable);
  }

  /** The bridge learns nothing, and so offers each frame to all cables. */
  async #sendBy(cable: string): Promise<void> {
    const input = `table bridge cables
      flush table bridge cables
      table bridge cables { chain output { type filter hook output priority 0; oifname != ${cable} drop; }; }`;
    await this.run(['nft', '-f', '-'], { input });
  }
}
