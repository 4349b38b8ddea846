import { join } from 'node:path';
import { attempt, run } from './command';
import type { Client } from './traffic';

const MEASURE_MS = 1500;

/** The program of wire.c, which every machine of the site sees. */
export class Wire {
  private constructor(readonly path: string) {}

  static async build(siteDirectory: string): Promise<Wire> {
    const path = join(siteDirectory, `wire-${process.pid}`);
    await run(['cc', '-Wall', '-Wextra', join(__dirname, 'wire.c'), '-o', path]);
    return new Wire(path);
  }

  /** The hardware addresses that answer ARP or NDP for the address. */
  async whoHas(client: Client, address: string): Promise<string[]> {
    const answers = await run(client.enter([this.path, 'who-has', 'eth0', address]));
    return [...new Set(answers.split('\n').filter(Boolean))].sort();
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

  /** Mbit/s to or from a `pour-serve`. */
  async megabits(client: Client, direction: 'up' | 'down', address: string, port: number): Promise<number> {
    const argv = [this.path, 'pour', direction, address, `${port}`, `${MEASURE_MS}`];
    return Number(await run(client.enter(argv))) / 1e6;
  }
}
