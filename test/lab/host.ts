import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { inCgroups } from './cgroups';
import { LAB_ENV } from './command';
import { probePath } from './image';
import { Machine } from './machine';

/** A machine nested in a site and wired to its bridges: a node, an outside host or a router. */
export class Host extends Machine {
  constructor(
    readonly site: Machine,
    readonly name: string,
  ) {
    super(join(site.directory, name));
  }

  get probe(): string {
    return probePath(this.site.directory);
  }

  /** Starts its PID 1, with nothing but a loopback interface. */
  async powerOn(cgroups: readonly string[] = [], scriptArguments: readonly string[] = []): Promise<void> {
    if (this.isUp) throw new Error(`${this.name} is already up`);
    mkdirSync(this.directory, { recursive: true });
    // Daemons' process IDs from before a reboot would name other processes.
    for (const file of readdirSync(this.directory))
      if (file.endsWith('.pid')) rmSync(join(this.directory, file));
    const [command, ...args] = inCgroups(cgroups, [
      ...['nsenter', '-t', this.site.pid, '--pid', '--'],
      ...['unshare', '--net', '--mount', '--uts', '--ipc', '--cgroup', '--pid', '--kill-child'],
      ...['bash', join(__dirname, 'machine.sh'), this.directory, ...scriptArguments],
    ]);
    const child = spawn(command!, args, { env: LAB_ENV, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    await this.adopt(child);
    child.unref();
  }

  /** Gives it an interface on one of the site's bridges. Addresses carry their prefix length. */
  async plugIn(bridge: string, device: string, addresses: readonly string[] = []): Promise<void> {
    const port = `port-${randomBytes(4).toString('hex')}`;
    // The same after a reboot, as a real card's is.
    const octets = createHash('sha256').update(`${this.name}/${device}`).digest('hex').match(/../g)!;
    const peer = `name ${device} address 02:${octets.slice(0, 5).join(':')} netns ${this.pid}`;
    await this.site.ip(`link add ${port} up master ${bridge} type veth peer ${peer}`);
    await this.ip(
      `link set ${device} up`,
      ...addresses.map((address) => `address add ${address} dev ${device}`),
    );
  }

  /** Makes it a router. */
  async forward(): Promise<void> {
    const files = '/proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding';
    await this.run(['sh', '-c', `echo 1 | tee ${files}`]);
  }
}
