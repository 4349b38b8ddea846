import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '../../telemetry/log';
import { readIfThere, replaceFile } from '../files';
import { ChildProgram } from './child-program';

const TIME_STAMP = /^.*?:\d\d \d{4}: +/;

/** One run of keepalived: a parent, and a child that speaks VRRP. When it is stopped, a peer takes over at once. */
export class Keepalived {
  private constructor(
    readonly program: ChildProgram,
    private readonly files: KeepalivedFiles,
    public config: string,
  ) {}

  static start(directory: string, config: string, log: Logger): Keepalived {
    const files = filesIn(directory);
    // The last container's would name some process of this one.
    for (const file of [files.parent, files.vrrp]) rmSync(file, { force: true });
    replaceFile(files.config, config);
    const modes = ['--dont-fork', '--dont-respawn', '--vrrp', '--log-console', '--no-syslog'];
    const paths = ['--use-file', files.config, '--pid', files.parent, '--vrrp_pid', files.vrrp];
    return new Keepalived(
      ChildProgram.start('keepalived', [...modes, ...paths], TIME_STAMP, log),
      files,
      config,
    );
  }

  /** `starting`: it would ignore a reload. `frozen`: a signal or a debugger has stopped it. */
  get condition(): 'starting' | 'running' | 'frozen' {
    const vrrp = readIfThere(this.files.vrrp).trim();
    if (vrrp === '') return 'starting';
    const isStopped = (pid: unknown): boolean =>
      /\) [Tt] [^)]*$/.test(readIfThere(`/proc/${String(pid)}/stat`));
    return [vrrp, this.program.child.pid].some(isStopped) ? 'frozen' : 'running';
  }

  /** A holder stays one, and keeps the addresses that stay. */
  reload(config: string): void {
    replaceFile(this.files.config, config);
    this.config = config;
    this.program.child.kill('SIGHUP');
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
