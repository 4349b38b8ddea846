import { join } from 'node:path';
import { attempt, run } from './command';
import type { Client } from './traffic';

const MEASURE_MS = 1500;

/** The program of net-tool.c, which every machine of the site sees. */
export class NetTool {
  private constructor(readonly path: string) {}

  static async build(siteDirectory: string): Promise<NetTool> {
    const path = join(siteDirectory, `net-tool-${process.pid}`);
    await run(['cc', '-Wall', '-Wextra', join(__dirname, 'net-tool.c'), '-o', path]);
    return new NetTool(path);
  }

  /** The hardware addresses that answer ARP or NDP for the address. */
  async whoHas(client: Client, address: string): Promise<string[]> {
    const answers = await run(client.enter([this.path, 'who-has', 'eth0', address]));
    return [...new Set(answers.split('\n').filter(Boolean))].sort();
  }

  /** Advertises a /64 for SLAAC, once. With no preferred lifetime it deprecates the prefix's addresses. */
  async advertise(router: Client, prefix: string, preferredSeconds = 3600): Promise<void> {
    await run(router.enter([this.path, 'advertise', 'eth0', prefix, `${preferredSeconds}`]));
  }

  /** What an `sctp-serve` saw of one INIT, or why there was no answer. */
  async askSctp(
    client: Client,
    address: string,
    port: number,
  ): Promise<{ source?: string; hostname?: string; failure?: string }> {
    const { code, stdout, stderr } = await attempt(client.enter([this.path, 'sctp-ask', address, `${port}`]));
    const [, source, hostname] = stdout.trim().split(' ');
    return code === 0 ? { source, hostname } : { failure: stderr.trim().split(': ').at(-1) };
  }

  /** Mbit/s to or from a `throughput-serve`. */
  async megabits(
    client: Client,
    direction: 'up' | 'down',
    address: string,
    port: number,
    ms = MEASURE_MS,
  ): Promise<number> {
    const argv = [this.path, 'throughput', direction, address, `${port}`, `${ms}`];
    return Number(await run(client.enter(argv))) / 1e6;
  }
}
