import { type ChildProcess, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { killProcessGroup } from '../../linux/process-group';
import type { Logger } from '../../telemetry/log';

/** keepalived takes a second to leave, by design. */
const STOP_TIMEOUT_MS = 3000;

/** One run of a program, with all the processes that it starts. */
export class ChildProgram {
  /** Why it ended, once it has. */
  exitReason: string | undefined;
  readonly #ended: Promise<void>;

  private constructor(readonly child: ChildProcess) {
    this.#ended = new Promise<string>((resolve) => {
      child.on('error', ({ message }) => resolve(message));
      child.on('exit', (code, signal) => resolve(`it ended with ${code ?? String(signal)}`));
    }).then((exitReason) => void (this.exitReason = exitReason));
  }

  /** Logs each line of its output, without the `prefix`. */
  static start(name: string, args: readonly string[], prefix: RegExp, log: Logger): ChildProgram {
    const child = spawn(name, args, { detached: true, stdio: ['ignore', 'ignore', 'pipe'] });
    createInterface(child.stderr).on('line', (line) => log.info({ from: name }, line.replace(prefix, '')));
    return new ChildProgram(child);
  }

  async stop(): Promise<void> {
    this.child.kill('SIGTERM');
    const timer = setTimeout(() => this.#killGroup(), STOP_TIMEOUT_MS);
    await this.#ended;
    clearTimeout(timer);
  }

  async kill(): Promise<void> {
    this.#killGroup();
    await this.#ended;
  }

  #killGroup(): void {
    if (this.child.pid !== undefined) killProcessGroup(this.child.pid);
  }
}
