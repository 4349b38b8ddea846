import { closeSync, constants, openSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getRawAsset, isSea } from 'node:sea';
import { describeError } from '../model/errors';

/** The functions of syscalls.c. A negative result is a negated errno. */
export interface Syscalls {
  setns(fd: number, type: number): number;
  unshare(flags: number): number;
  flock(fd: number, operation: number): number;
  socket(domain: number, type: number, protocol: number): number;
  setsockopt(fd: number, level: number, option: number, value: number): number;
  getsockopt(fd: number, level: number, option: number, value: Buffer): number;
  send(fd: number, flags: number, bytes: Buffer): number;
  recv(fd: number, flags: number, bytes: Buffer): number;
  connect(fd: number, address: Buffer): number;
  bind(fd: number, address: Buffer): number;
  /** `setsockopt` with `SO_ATTACH_FILTER`. */
  attach_filter(fd: number, instructions: Buffer): number;
  pipe2(flags: number, fds: Buffer): number;
  /** `fcntl` with `F_SETFL`. */
  setfl(fd: number, flags: number): number;
  read(fd: number, bytes: Buffer): number;
  write(fd: number, bytes: Buffer): number;
  poll(timeoutMs: number, pollfds: Buffer): number;
  spawn(stdin: number, stdout: number, stderr: number, third: number, argc: number, strings: Buffer): number;
  waitpid(pid: number, options: number, status: Buffer): number;
  kill(pid: number, signal: number): number;
}

const ASSET = 'syscalls.node';
const O_TMPFILE = 0o20000000 | constants.O_DIRECTORY;

let loaded: Syscalls | undefined;
const preferredDirectories: string[] = [];

export function syscalls(): Syscalls {
  return (loaded ??= isSea() ? loadEmbedded() : load(join(__dirname, '../../dist', ASSET)));
}

/** Offers one more directory to unpack the addon in, for nodes where none of the usual ones will do. */
export function offerAddonDirectory(directory: string): void {
  preferredDirectories.push(directory);
}

function load(path: string): Syscalls {
  const module = { exports: {} };
  process.dlopen(module, path);
  return module.exports as Syscalls;
}

// dlopen needs a file on a mount that allows writing and execution, and any one of these may be
// read-only, noexec or full. The file never has a name, so nobody can swap it and nothing is left.
function loadEmbedded(): Syscalls {
  const bytes = new Uint8Array(getRawAsset(ASSET) as ArrayBuffer);
  const usual = ['/dev/shm', '/run', '/tmp', dirname(process.execPath), '/var/tmp', '/dev'];
  const failures: string[] = [];
  for (const directory of [...usual, ...preferredDirectories]) {
    let fd: number | undefined;
    try {
      fd = openSync(directory, O_TMPFILE | constants.O_RDWR, 0o700);
      writeFileSync(fd, bytes);
      return load(`/proc/self/fd/${fd}`);
    } catch (error) {
      failures.push(`${directory} (${describeError(error)})`);
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }
  throw new Error(`no directory allows both writing and execution; tried ${failures.join(', ')}`);
}
