import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { eventually } from '../support/eventually';
import { LAB_ENV } from './command';
import { Machine } from './machine';

/** The outermost machine of a lab. The others are nested in it, and end with it. */
export class Site extends Machine {
  #stdin: Socket | undefined;

  /** With `lockFile`, first waits until no other site holds it, then writes its own directory there. */
  static async start(lockFile?: string): Promise<Site> {
    if (process.getuid?.() !== 0) throw new Error('the test cluster needs root: run it through `npm test`');
    const site = new Site(`/var/tmp/byway-lab-${randomBytes(6).toString('hex')}`);
    const args = [join(__dirname, 'site.sh'), site.directory, ...(lockFile ? [lockFile] : [])];
    // Detached, so that Ctrl-C ends the runner and spares the script that cleans up after it.
    const child = spawn('bash', args, { env: LAB_ENV, detached: true, stdio: Array(4).fill('pipe') });
    child.stdio[3]?.on('data', (notice) => process.stderr.write(notice));
    await site.adopt(child);
    child.unref();
    site.#stdin = (child.stdin as Socket).unref();
    return site;
  }

  /** Lets the site outlive the process that started it. */
  keep(): Promise<void> {
    return new Promise((resolve) => this.#stdin!.ref().end('keep\n', resolve));
  }

  /** Ends everything in the site, and waits until nothing is left. */
  async remove(): Promise<void> {
    await this.kill();
    await eventually(() => !existsSync(this.directory), { timeoutMs: 60_000, intervalMs: 20 });
  }
}
