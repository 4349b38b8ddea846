import { type ChildProcess, spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { killProcessGroup } from '../linux/process-group';
import type { Logger } from '../telemetry/log';
import { readIfThere, replaceFile } from './files';

/** It takes a second to leave, by design. */
const STOP_TIMEOUT_MS = 3000;
const TIME_STAMP = /^.*?:\d\d \d{4}: +/;

/** One run of keepalived: a parent, and a child that speaks VRRP. */
export class Keepalived {
  /** Why it ended, once it has. */
  exitReason: string | undefined;
  readonly #ended: Promise<void>;

  private constructor(
    private readonly child: ChildProcess,
    private readonly files: KeepalivedFiles,
    public config: string,
  ) {
    this.#ended = new Promise<string>((resolve) => {
      child.on('error', ({ message }) => resolve(message));
      child.on('exit', (code, signal) => resolve(`it ended with ${code ?? String(signal)}`));
    }).then((exitReason) => void (this.exitReason = exitReason));
  }

  static start(directory: string, config: string, log: Logger): Keepalived {
    const files = filesIn(directory);
    // The last container's would name some process of this one.
    for (const file of [files.parent, files.vrrp]) rmSync(file, { force: true });
    replaceFile(files.config, config);
    const modes = ['--dont-fork', '--dont-respawn', '--vrrp', '--log-console', '--no-syslog'];
    const paths = ['--use-file', files.config, '--pid', files.parent, '--vrrp_pid', files.vrrp];
    const child = spawn('keepalived', [...modes, ...paths], {
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    createInterface(child.stderr).on('line', (line) =>
      log.info({ from: 'keepalived' }, line.replace(TIME_STAMP, '')),
    );
    return new Keepalived(child, files, config);
  }

  /** `starting`: it would ignore a reload. `frozen`: a signal or a debugger has stopped it. */
  get condition(): 'starting' | 'running' | 'frozen' {
    const vrrp = readIfThere(this.files.vrrp).trim();
    if (vrrp === '') return 'starting';
    const isStopped = (pid: unknown): boolean =>
      /\) [Tt] [^)]*$/.test(readIfThere(`/proc/${String(pid)}/stat`));
    return [vrrp, this.child.pid].some(isStopped) ? 'frozen' : 'running';
  }

  /** A holder stays one, and keeps the addresses that stay. */
  reload(config: string): void {
    replaceFile(this.files.config, config);
    this.config = config;
    this.child.kill('SIGHUP');
  }

  /** A holder first tells its peers, and one takes over at once. */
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

type KeepalivedFiles = Readonly<Record<'config' | 'parent' | 'vrrp', string>>;

function filesIn(directory: string): KeepalivedFiles {
  return {
    config: join(directory, 'keepalived.conf'),
    parent: join(directory, 'keepalived.pid'),
    vrrp: join(directory, 'vrrp.pid'),
  };
}
