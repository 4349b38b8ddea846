import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';

/** An error only closes the socket. */
export function readLines(socket: Socket, onLine: (line: string) => void): void {
  const close = (): void => void socket.destroy();
  // readline repeats the socket's errors, but only until the stream has ended.
  createInterface(socket.on('error', close)).on('error', close).on('line', onLine);
}
