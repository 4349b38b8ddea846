/** Standard streams by descriptor: Node's stream objects would cost a plugin call 10 ms and 2 MiB. */
import { readSync, writeSync } from 'node:fs';
import { hasCode } from '../model/errors';

export const STDIN = 0;
export const STDOUT = 1;
export const STDERR = 2;

/** Reads to the end, or returns nothing as soon as there are more than `limit` bytes. */
export function readAll(fd: number, limit: number): string | undefined {
  // Pages that are never written to cost nothing.
  const buffer = Buffer.allocUnsafeSlow(limit + 1);
  let size = 0;
  while (size <= limit) {
    const count = whenReady(() => readSync(fd, buffer, size, buffer.length - size, null));
    if (count === 0) return buffer.toString('utf8', 0, size);
    size += count;
  }
  return undefined;
}

export function writeAll(fd: number, text: string): void {
  const bytes = Buffer.from(text);
  for (let done = 0; done < bytes.length;) done += whenReady(() => writeSync(fd, bytes, done));
}

/** The caller may have left its end of the pipe non-blocking. */
function whenReady(transfer: () => number): number {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if (!hasCode(error, 'EAGAIN', 'EINTR')) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}
