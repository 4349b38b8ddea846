import type { Dataplane } from '../../../src/proxy/dataplane';
import type { GatewayShare } from '../../../src/proxy/gateway/config';
import { sourcePortsOf } from '../../../src/proxy/gateway/source-addresses';
import { nftables } from '../../../src/proxy/nftables/dataplane';
import { limitsOf } from '../../../src/proxy/routes/shaping';
import { plansOf } from '../../../src/proxy/section';
import { byProtocolAndPort } from '../../../src/proxy/services/service';
import { everyKind, HELD_PORT, HELD_PORTS, type HeldGroup, serveHeld } from '../../lab/held-connections';
import { Member, order } from './member';
import { near, type Pod, type PortSketch, type Rig, share, VERSIONS } from './rig';

export const VIP = 101;
export const PORT = { affinity: 82, cluster: HELD_PORTS.Cluster, local: HELD_PORTS.Local };
const [FIRST_BACKEND, FIRST_GATEWAY] = [21, 40];

/** A balancer's gateways and backends, with what agents and the controller would do for them. */
export class Balancer {
  members: Member[] = [];
  backends: Pod[] = [];
  /** Besides those of `PORT`, for the address `VIP`. */
  ports: PortSketch[] = [];
  bitsPerSecond: number | undefined;
  #made = 0;

  constructor(
    readonly rig: Rig,
    readonly options: { dataplane?: Dataplane; subnet?: typeof near; bgp?: object } = {},
  ) {}

  address(version: 4 | 6): string {
    return (this.options.subnet ?? near)(VIP, version);
  }

  async addBackends(count: number): Promise<void> {
    const numbers = Array.from({ length: count }, (_, index) => FIRST_BACKEND + this.backends.length + index);
    const added = await Promise.all(numbers.map((number) => this.rig.backend(number)));
    // Every pod on the network has these.
    for (const pod of added)
      await pod.ip(...VERSIONS.map((each) => `route add ${this.address(each)} dev net1`));
    await Promise.all(added.map((pod) => serveHeld(pod, pod.name)));
    this.backends.push(...added);
  }

  /** Each has an address that no gateway had before. */
  async addGateways(count: number, prepare?: (member: Member) => unknown): Promise<Member[]> {
    const added = await Promise.all(
      Array.from({ length: count }, async () => {
        const member = await Member.create(await this.rig.pod(FIRST_GATEWAY + this.#made++));
        await prepare?.(member);
        await member.start(this.options.bgp);
        return member;
      }),
    );
    this.members.push(...added);
    await this.sync();
    return added;
  }

  /** Takes its pod away, with whatever still runs there. */
  async remove(member: Member): Promise<void> {
    await member.pod.kill();
    this.members = this.members.filter((each) => each !== member);
    await this.sync();
  }

  async sync(): Promise<void> {
    const { dataplane = nftables, subnet, bgp } = this.options;
    const pods = this.members.map(({ pod }) => pod);
    for (const backend of this.backends) await backend.replyThrough(dataplane, pods, { byNextHops: true });
    let limits = new Map<number, number>();
    for (const [position, pod] of pods.entries()) {
      const sourcePorts = bgp && sourcePortsOf(position, pods.length);
      const { sections } = await pod.balance(dataplane, [this.#share()], { sourcePorts });
      if (bgp) limits = limitsOf(plansOf(sections));
    }
    await order(this.members, [VIP], {
      subnet,
      limits: [...limits].map(([handle, bytesPerSecond]) => ({ handle, bytesPerSecond })),
    });
  }

  groups(count: number): HeldGroup[] {
    return everyKind(
      VERSIONS.map((version) => this.address(version)),
      count,
    );
  }

  #share(): GatewayShare {
    const held = { to: this.backends, target: HELD_PORT };
    const ports = [
      { ...held, port: PORT.cluster },
      { ...held, port: PORT.local, keepsClient: true },
      { to: this.backends, port: PORT.affinity, affinitySeconds: 600 },
      ...this.ports,
      { ...held, port: PORT.cluster, protocol: 'UDP' as const },
    ].map((port) => ({ protocol: 'TCP' as const, hasReturnPath: true, ...port }));
    return share(VIP, ports.sort(byProtocolAndPort), this.bitsPerSecond, this.options.subnet);
  }
}
