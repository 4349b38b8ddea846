import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, type Patience } from '../support/eventually';
import { type Argv, run } from './command';
import type { Machine } from './machine';

// The shell exits at once, which leaves the daemon to the machine's PID 1.
const DETACH = 'setsid "$@" </dev/null >>"$0.log" 2>&1 & echo $! >"$0.pid"';

/** A background process on a machine. It ends with the machine at the latest. */
export class Daemon {
  readonly #stem: string;

  constructor(
    readonly machine: Machine,
    readonly name: string,
  ) {
    this.#stem = join(machine.directory, name);
  }

  /** Starts `argv`, or else what was last started under this name. Does nothing if it is running. */
  async start(argv: Argv = JSON.parse(this.#read('argv'))): Promise<void> {
    if (this.isRunning) return;
    writeFileSync(`${this.#stem}.argv`, JSON.stringify(argv));
    await run(this.machine.enterAsDaemon(['sh', '-c', DETACH, this.#stem, ...argv]));
  }

  /** Sends SIGTERM, and waits for the exit. */
  stop(): Promise<void> {
    return this.#end('TERM');
  }

  /** Sends SIGKILL, and waits for the exit. */
  kill(): Promise<void> {
    return this.#end('KILL');
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  async signal(name: string): Promise<void> {
    await this.machine.run(['sh', '-c', 'kill -s "$0" "$1"', name, this.#read('pid').trim()]);
  }

  get isRunning(): boolean {
    return this.machine.isUp && this.#read('pid') !== '' && existsSync(this.procPath);
  }

  /** Its directory of /proc, for the test process to read. */
  get procPath(): string {
    return this.machine.path(`/proc/${this.#read('pid').trim()}`);
  }

  /** The output of all its runs. */
  logs(): string {
    return this.#read('log');
  }

  /** Waits until `check` passes. Fails with the end of the log, and at once if the daemon exits. */
  async waitUntil(check: () => unknown, patience: Patience = { timeoutMs: 120_000 }): Promise<void> {
    try {
      await eventually(() => !this.isRunning || check(), patience);
      if (!this.isRunning) throw new Error('it exited');
    } catch (cause) {
      throw new Error(`wait for ${this.name}, whose log ends:\n${this.logs().slice(-2000)}`, { cause });
    }
  }

  async #end(signal: string): Promise<void> {
    if (this.isRunning) await this.signal(signal);
    await eventually(() => !this.isRunning, { intervalMs: 20 });
  }

  #read(extension: string): string {
    const file = `${this.#stem}.${extension}`;
    return existsSync(file) ? readFileSync(file, 'utf8') : '';
  }
}
