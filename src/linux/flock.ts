import { syscalls } from './addon';
import { checked } from './errno';

const LOCK_SH = 1;
const LOCK_EX = 2;
const LOCK_NB = 4;
const LOCK_UN = 8;
const EWOULDBLOCK = -11;

/**
 * Takes the file's advisory lock, unless someone holds it. The lock belongs to the open file
 * description: a child that inherits the descriptor keeps it held after we die.
 */
export function tryFlock(fd: number, mode: 'exclusive' | 'shared' = 'exclusive'): boolean {
  const result = syscalls().flock(fd, (mode === 'exclusive' ? LOCK_EX : LOCK_SH) | LOCK_NB);
  if (result === EWOULDBLOCK) return false;
  checked('lock a file', result);
  return true;
}

/** Releases the lock for everyone who shares the descriptor. */
export function unflock(fd: number): void {
  checked('unlock a file', syscalls().flock(fd, LOCK_UN));
}
