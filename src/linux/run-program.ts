/** Running a program without `node:child_process`, which costs the plugin 20 ms and 3 MiB to load and fork. */
import { closeSync } from 'node:fs';
import { syscalls } from './addon';
import { monotonicMs } from './clock';
import { checked } from './errno';
import { killProcessGroup } from './process-group';
import { NonBlockingStream } from './non-blocking-stream';

const WNOHANG = 1;
const SIGNAL_BITS = 0x7f;
/** How often a caller with other work looks at the child. */
const POLL_INTERVAL_MS = 5;
/** One that is stuck in the kernel may never exit. */
const KILL_WAIT_MS = 1000;

export interface ProgramOptions {
  /** The first is an absolute path. */
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly input: string;
  /** Becomes its descriptor 3. */
  readonly inheritedFd?: number;
  readonly timeoutSeconds: number;
  readonly maxOutputBytes: number;
  readonly keptErrorLength: number;
  /** Ends it. Without one the caller is taken to have nothing else to do, and its thread is blocked. */
  readonly signal?: AbortSignal;
}

export interface ProgramExit {
  /** An exit status, or a signal's name. */
  readonly status: number | string;
  readonly stdout: string;
  /** The end of it. */
  readonly stderr: string;
}

/** Runs it in a process group of its own. If it overruns a limit, the whole group is killed and this throws. */
export async function runProgram(program: ProgramOptions): Promise<ProgramExit> {
  program.signal?.throwIfAborted();
  const pipes: NonBlockingStream[] = [];
  try {
    const pid = start(program, pipes);
    try {
      return await waitForExit(
        pid,
        program,
        pipes as [NonBlockingStream, NonBlockingStream, NonBlockingStream],
      );
    } catch (error) {
      killProcessGroup(pid);
      const deadlineMs = monotonicMs() + KILL_WAIT_MS;
      while (reap(pid) === undefined && monotonicMs() < deadlineMs) await wait([], 1, program);
      throw error;
    }
  } finally {
    for (const pipe of pipes) pipe.close();
  }
}

function start({ argv, env, inheritedFd = -1 }: ProgramOptions, pipes: NonBlockingStream[]): number {
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${value}`,
  );
  const strings = [...argv, ...variables];
  if (strings.some((text) => text.includes('\0')))
    throw new Error('an argument or variable has a NUL character');
  const theirs: number[] = [];
  const connect = (direction: 'to child' | 'from child'): number => {
    const [ours, fd] = NonBlockingStream.pipe(direction);
    pipes.push(ours);
    theirs.push(fd);
    return fd;
  };
  try {
    const packed = Buffer.from(`${strings.join('\0')}\0`);
    return checked(
      `start ${argv[0] ?? ''}`,
      syscalls().spawn(
        connect('to child'),
        connect('from child'),
        connect('from child'),
        inheritedFd,
        argv.length,
        packed,
      ),
    );
  } finally {
    for (const fd of theirs) closeSync(fd);
  }
}

async function waitForExit(
  pid: number,
  program: ProgramOptions,
  pipes: [NonBlockingStream, NonBlockingStream, NonBlockingStream],
): Promise<ProgramExit> {
  const [stdin, stdout, stderr] = pipes;
  const deadlineMs = monotonicMs() + program.timeoutSeconds * 1000;
  const chunks: Buffer[] = [];
  let size = 0;
  let errors = '';
  stdin.send(program.input);
  for (;;) {
    stdin.send();
    if (!stdin.isSending) stdin.close();
    const chunk = stdout.receive();
    const errorChunk = stderr.receive();
    if (chunk.length > 0) chunks.push(chunk);
    size += chunk.length;
    errors = (errors + errorChunk.toString()).slice(-program.keptErrorLength);
    if (size > program.maxOutputBytes)
      throw new Error(`wrote more than the limit of ${program.maxOutputBytes} bytes`);

    const ended = !stdout.isOpen && !stderr.isOpen;
    const status = ended ? reap(pid) : undefined;
    if (status !== undefined)
      return { status: await statusName(status), stdout: Buffer.concat(chunks).toString(), stderr: errors };
    if (program.signal?.aborted) throw new Error('stopped');
    if (monotonicMs() >= deadlineMs)
      throw new Error(`ended after ${program.timeoutSeconds} s without an answer`);
    await wait(pipes, ended ? 1 : deadlineMs - monotonicMs(), program);
  }
}

async function wait(
  pipes: readonly NonBlockingStream[],
  timeoutMs: number,
  { signal }: ProgramOptions,
): Promise<void> {
  if (signal === undefined) NonBlockingStream.waitForAny(pipes, timeoutMs);
  else await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
}

/** The wait status, once the process has ended. */
function reap(pid: number): number | undefined {
  const status = Buffer.alloc(4);
  return checked('wait for a program', syscalls().waitpid(pid, WNOHANG, status)) === 0
    ? undefined
    : status.readInt32LE();
}

async function statusName(status: number): Promise<number | string> {
  const signal = status & SIGNAL_BITS;
  if (signal === 0) return status >> 8;
  const { constants } = await import('node:os');
  return Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `signal ${signal}`;
}
