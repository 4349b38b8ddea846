import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Netns } from '../../../../src/linux/netns';
import { type Argv, LAB_ENV, run } from '../../../lab/command';
import type { Client } from '../../../lab/traffic';
import { compiled } from './programs';

const opened: Namespace[] = [];

afterAll(() => Promise.all(opened.map((namespace) => namespace.close())));

/** A bare network namespace with no way out. It and its processes end with the test's process at the latest. */
export class Namespace implements Client {
  readonly netns: Netns;
  readonly #children: ReturnType<typeof spawn>[] = [];

  constructor(readonly path: string) {
    this.netns = Netns.open(path)!;
    if (this.netns.isOwn) throw new Error(`${path} is the machine's own namespace`);
    opened.push(this);
  }

  static async create() {
    const holder = spawn('unshare', ['--net', 'sh', '-c', 'echo; exec cat'], { env: LAB_ENV });
    const [line] = await Promise.race([once(holder.stdout, 'data'), once(holder, 'exit')]);
    if (!Buffer.isBuffer(line)) throw new Error('network namespaces need root: run this through `npm test`');
    const namespace = new Namespace(`/proc/${holder.pid}/ns/net`);
    namespace.#children.push(holder);
    namespace.sysctl({ 'ipv6/conf/default/accept_dad': 0, 'ipv4/conf/all/rp_filter': 0 });
    await namespace.ip('link set lo up');
    return namespace;
  }

  get probe() {
    return compiled('probe');
  }

  enter(argv: Argv) {
    return ['nsenter', `--net=${this.path}`, ...argv];
  }

  run(argv: Argv, input?: string) {
    // The lock of the legacy flavour would be the machine's.
    return this.netns.inside(() => run(argv, { input, env: { XTABLES_LOCKFILE: this.path } }));
  }

  sh(script: string) {
    return this.run(['sh', '-ec', script]);
  }

  ip(...commands: string[]) {
    return this.run(['ip', '-batch', '-'], commands.join('\n'));
  }

  nft(script: string) {
    return this.run(['nft', '-f', '-'], script);
  }

  sysctl(values: Record<string, number>) {
    for (const [name, value] of Object.entries(values)) {
      this.netns.inside(() => writeFileSync(`/proc/sys/net/${name}`, `${value}`));
    }
  }

  /** Starts `probe serve`. The caller waits for its first answer. */
  serve(...ports: (number | `sctp:${number}`)[]) {
    const args = ['--pdeathsig', 'KILL', this.probe, 'serve', ...ports.map(String)];
    this.#children.push(this.netns.inside(() => spawn('setpriv', args, { env: LAB_ENV, stdio: 'ignore' })));
  }

  async close() {
    for (const child of this.#children.splice(0)) child.kill('SIGKILL');
    await this.netns.close();
  }
}
