/** Pipes and Unix sockets without `node:net`, whose streams cost the plugin 23 ms and 2 MiB to load and start. */
import { closeSync } from 'node:fs';
import { syscalls } from './addon';
import { checked } from './errno';

const AF_UNIX = 1;
const SOCK_STREAM = 1;
const CLOEXEC = 0o2000000;
const NONBLOCK = 0o4000;
const POLL = { IN: 0x1, OUT: 0x4 } as const;
const POLLFD_BYTES = 8;
const EAGAIN = -11;
const CHUNK_BYTES = 16 * 1024;

/** One end of a pipe or connection. No call on it blocks: `waitForAny` does. */
export class NonBlockingStream {
  #fd: number | undefined;
  #unsent: Buffer = Buffer.alloc(0);

  private constructor(fd: number) {
    this.#fd = fd;
  }

  /**
   * Our end, and the other's descriptor for a child process to inherit. A socket pair wouldn't do:
   * scripts open /dev/stdin and /dev/stderr, which fails on a socket.
   */
  static pipe(direction: 'to child' | 'from child'): [NonBlockingStream, number] {
    const fds = Buffer.alloc(8);
    checked('make a pipe', syscalls().pipe2(CLOEXEC, fds));
    const [reading, writing] = [fds.readInt32LE(0), fds.readInt32LE(4)];
    const [ours, theirs] = direction === 'to child' ? [writing, reading] : [reading, writing];
    syscalls().setfl(ours, NONBLOCK);
    return [new NonBlockingStream(ours), theirs];
  }

  /** Gives `undefined` if nobody listens there, or the listener's queue is full. */
  static connect(path: string): NonBlockingStream | undefined {
    const fd = checked('open a socket', syscalls().socket(AF_UNIX, SOCK_STREAM | CLOEXEC | NONBLOCK, 0));
    const address = Buffer.concat([Buffer.from([AF_UNIX, 0]), Buffer.from(path)]);
    if (syscalls().connect(fd, address) === 0) return new NonBlockingStream(fd);
    closeSync(fd);
    return undefined;
  }

  /** Blocks until one of the open streams can go on, or for this long. */
  static waitForAny(streams: readonly NonBlockingStream[], timeoutMs: number): void {
    const pollfds = Buffer.alloc(streams.length * POLLFD_BYTES);
    streams.forEach((stream, index) => {
      pollfds.writeInt32LE(stream.#fd ?? -1, index * POLLFD_BYTES);
      pollfds.writeInt16LE(stream.isSending ? POLL.OUT : POLL.IN, index * POLLFD_BYTES + 4);
    });
    // A signal only makes it return early.
    syscalls().poll(Math.min(Math.max(0, Math.ceil(timeoutMs)), 2 ** 30), pollfds);
  }

  get isOpen(): boolean {
    return this.#fd !== undefined;
  }

  get isSending(): boolean {
    return this.#unsent.length > 0;
  }

  /** Sends what fits now of `text` and of what was left over. If the peer has gone, the rest is dropped. */
  send(text = ''): void {
    if (text !== '') this.#unsent = Buffer.concat([this.#unsent, Buffer.from(text)]);
    if (this.#fd === undefined || !this.isSending) return;
    const sent = syscalls().write(this.#fd, this.#unsent); // Node ignores SIGPIPE.
    if (sent !== EAGAIN) this.#unsent = this.#unsent.subarray(sent < 0 ? this.#unsent.length : sent);
  }

  /** Some of what has arrived, which may be nothing. At the end of the stream it closes the stream. */
  receive(): Buffer {
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    const length = this.#fd === undefined ? 0 : syscalls().read(this.#fd, chunk);
    if (length <= 0 && length !== EAGAIN) this.close();
    return Buffer.from(chunk.subarray(0, Math.max(length, 0)));
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}
