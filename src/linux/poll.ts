import { syscalls } from './addon';

const POLLFD_BYTES = 8;
const POLLIN = 0x1;

/** Says of each descriptor whether it has something to read. One system call, which doesn't wait. */
export function areReadable(fds: readonly (number | undefined)[]): boolean[] {
  const pollfds = Buffer.alloc(fds.length * POLLFD_BYTES);
  fds.forEach((fd, index) => {
    pollfds.writeInt32LE(fd ?? -1, index * POLLFD_BYTES);
    pollfds.writeInt16LE(POLLIN, index * POLLFD_BYTES + 4);
  });
  syscalls().poll(0, pollfds);
  return fds.map((_, index) => pollfds.readInt16LE(index * POLLFD_BYTES + 6) !== 0);
}
