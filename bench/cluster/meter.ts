import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { nowMs } from '../clock';
import { LAB_ENV, run } from '../../test/lab/command';
import type { Machine } from '../../test/lab/machine';

/** A connection from a namespace, and the run of addresses at one of which it must arrive. */
export interface Destination {
  readonly netns: string;
  readonly address: string;
  readonly port: number;
  readonly backends: readonly string[];
}

export interface RetryOptions {
  /** An attempt that gets no answer is given up after this long. */
  readonly attemptMs: number;
  readonly pauseUs: number;
  readonly limitMs: number;
}

/** Runs meter.c on a machine. */
export class Meter {
  constructor(
    private readonly machine: Machine,
    readonly path: string,
  ) {}

  static async compile(directory: string): Promise<string> {
    const path = join(directory, 'meter');
    await run(['cc', '-O2', '-Wall', '-Wextra', '-static', join(__dirname, 'meter.c'), '-o', path]);
    return path;
  }

  /** Waits until all destinations are reached, and returns when that was. With a limit of 0, each gets one attempt. */
  async confirm(destinations: readonly Destination[], retry: Partial<RetryOptions> = {}): Promise<number> {
    const whole = { attemptMs: 1000, pauseUs: 10_000, limitMs: 120_000, ...retry };
    const output = await run(this.#reach(whole), {
      input: lines(destinations),
      timeoutMs: whole.limitMs + 60_000,
    });
    const atMs = reachedAtMs(output);
    if (atMs === Infinity) throw new Error(`a backend was not reached within ${whole.limitMs} ms`);
    return atMs;
  }

  /**
   * Milliseconds from the call of `cause` until the last destination is reached, or Infinity at the limit.
   * It is called only once a destination has been seen to be out of reach.
   */
  async timeUntil(
    destinations: readonly Destination[],
    retry: RetryOptions,
    cause: () => Promise<unknown>,
  ): Promise<number> {
    const [command = '', ...args] = this.#reach(retry);
    const child = spawn(command, args, { env: LAB_ENV });
    const errors = text(child.stderr);
    // If it ends early, its errors say why.
    child.stdin.on('error', () => undefined).end(lines(destinations));
    let beganMs: number | undefined;
    for await (const line of createInterface(child.stdout)) {
      if (line === 'waiting') {
        beganMs = nowMs();
        await cause();
      } else if (beganMs === undefined) throw new Error('the backends answered before anything was changed');
      else return reachedAtMs(line) - beganMs;
    }
    throw new Error(`the meter failed: ${await errors}`);
  }

  /** For each round, the microseconds of each destination's handshake. */
  async connect(destinations: readonly Destination[], rounds: number): Promise<number[][]> {
    const output = await this.machine.run([this.path, 'connect', `${rounds}`], {
      input: lines(destinations),
    });
    return output
      .trim()
      .split('\n')
      .map((line) => line.split(' ').map((ns) => Number(ns) / 1e3));
  }

  #reach({ attemptMs, pauseUs, limitMs }: RetryOptions): string[] {
    return this.machine.enter([this.path, 'reach', ...[attemptMs, pauseUs, limitMs].map(String)]);
  }
}

function reachedAtMs(output: string): number {
  return Number(/^reached (\d+)$/m.exec(output)?.[1] ?? Infinity) / 1e6;
}

function lines(destinations: readonly Destination[]): string {
  return destinations
    .map(({ netns, address, port, backends }) =>
      [netns, address, port, backends[0], backends.length].join(' '),
    )
    .join('\n');
}
