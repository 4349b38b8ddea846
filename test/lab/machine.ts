import type { ChildProcess } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { eventually } from '../support/eventually';
import { type Argv, attempt, type Outcome, run, type RunOptions } from './command';

/**
 * A PID 1 with namespaces of its own: the control plane's host, a node, or a host outside the cluster.
 * All that a handle knows is in `directory`, so any process can make one.
 */
export class Machine {
  constructor(readonly directory: string) {}

  /** Takes for this machine the PID 1 that `child` starts, which prints its outer ID once it is ready. */
  async adopt(child: ChildProcess): Promise<void> {
    const pid = await firstLine(child);
    writeFileSync(join(this.directory, 'init'), `${pid} ${startTimeOf(pid)}`);
  }

  get isUp(): boolean {
    return this.#livePid() !== undefined;
  }

  /** Its PID 1, as the test process sees it. */
  get pid(): string {
    const pid = this.#livePid();
    if (pid === undefined) throw new Error(`the machine of ${this.directory} is down`);
    return pid;
  }

  /** Where the test process finds one of the machine's files. */
  path(inside: string): string {
    return join(`/proc/${this.pid}/root`, inside);
  }

  /** The command that runs `argv` on this machine. */
  enter(argv: Argv): string[] {
    return ['nsenter', '-t', this.pid, '--mount', '--uts', '--ipc', '--net', '--pid', '--', ...argv];
  }

  /** The command that runs a daemon on this machine. */
  enterAsDaemon(argv: Argv): string[] {
    return this.enter(argv);
  }

  run(argv: Argv, options?: RunOptions): Promise<string> {
    return run(this.enter(argv), options);
  }

  attempt(argv: Argv, options?: RunOptions): Promise<Outcome> {
    return attempt(this.enter(argv), options);
  }

  /** Runs `ip` commands in the machine's network. They name other machines by `pid`. */
  async ip(...commands: string[]): Promise<void> {
    await run(['nsenter', '-t', this.pid, '--net', 'ip', '-batch', '-'], { input: commands.join('\n') });
  }

  /** Like a power cut: every process, mount and pod of the machine goes at once. */
  async kill(): Promise<void> {
    if (this.isUp) process.kill(Number(this.pid), 'SIGKILL');
    await eventually(() => !this.isUp, { intervalMs: 20 });
  }

  #livePid(): string | undefined {
    const file = join(this.directory, 'init');
    if (!existsSync(file)) return undefined;
    const [pid, startTime] = readFileSync(file, 'utf8').split(' ');
    // Process IDs are reused.
    return startTimeOf(pid!) === startTime ? pid : undefined;
  }
}

function startTimeOf(pid: string): string | undefined {
  try {
    const [state, ...fields] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)!.split(' ');
    return state === 'Z' ? undefined : fields[18];
  } catch {
    return undefined;
  }
}

/** Reads a child's first line and lets go of its output. Rejects with its errors if it prints none. */
function firstLine(child: ChildProcess): Promise<string> {
  let errors = '';
  child.stderr?.on('data', (text) => (errors += text));
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', () => reject(new Error(`${child.spawnargs.join(' ')} failed: ${errors.trim()}`)));
    createInterface(child.stdout!).once('line', (line) => {
      child.stdout?.destroy();
      child.stderr?.destroy();
      resolve(line);
    });
  });
}
