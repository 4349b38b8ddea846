import { close, closeSync, read, write } from 'node:fs';
import { getSystemErrorName, promisify } from 'node:util';
import { syscalls } from '../addon';
import { checked, SystemError } from '../errno';
import { Attributes, type Message, readMessages } from './reader';
import { MESSAGE_HEADER_BYTES, NLM_F } from './writer';

export const NETLINK_ROUTE = 0;
export const NETLINK_NETFILTER = 12;

const AF_NETLINK = 16;
const SOCK_RAW = 3;
const SOCK_NONBLOCK = 0o4000;
const SOCK_CLOEXEC = 0o2000000;
export const RAW_SOCKET = SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC;
export const SOL_SOCKET = 1;
export const SO_RCVBUF = 8;
const SO_SNDBUFFORCE = 32;
const SO_NETNS_COOKIE = 71;
const SOL_NETLINK = 270;
const NETLINK_ADD_MEMBERSHIP = 1;
const SOCKADDR_NL_BYTES = 12;
const NETLINK_CAP_ACK = 10;
const NETLINK_EXT_ACK = 11;
const NLMSG_ERROR = 2;
const NLMSG_DONE = 3;
const NLMSGERR_ATTR_MSG = 1;
export const EAGAIN = -11;
export const ENOBUFS = -105;

/** The kernel fills at most 32 KiB at a time. */
const RECEIVE_BYTES = 32 * 1024;
const SMALL_SEND_BYTES = 4096;
const DUMP_ATTEMPTS = 5;

let sharedBuffer: Buffer | undefined;

function openNetlink(protocol: number): number {
  return checked('open a netlink socket', syscalls().socket(AF_NETLINK, RAW_SOCKET, protocol));
}

/** Opens a socket that hears these multicast groups, in the namespace that the thread is in. */
export function subscribe(action: string, protocol: number, groups: readonly number[]): number {
  const fd = openNetlink(protocol);
  try {
    // Connecting to the kernel gives the socket a port ID, without which it would hear nothing.
    const kernel = Buffer.alloc(SOCKADDR_NL_BYTES);
    kernel.writeUInt16LE(AF_NETLINK);
    checked(action, syscalls().connect(fd, kernel));
    for (const group of groups)
      checked(action, syscalls().setsockopt(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, group));
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/** Makes an item of one message's body, or passes over it. The body is valid during the call only. */
export type Decoder<T> = (body: Buffer) => T | undefined;

/**
 * A netlink socket in the namespace that the thread was in when it was made.
 *
 * The kernel handles a request inside the `send` call, so every response is already queued when that
 * returns. No request asks for an acknowledgement: an empty queue means success.
 */
export class NetlinkSocket {
  readonly #fd: number;

  constructor(private readonly protocol: number) {
    this.#fd = openNetlink(protocol);
    // Errors then carry the kernel's explanation instead of a copy of our request.
    syscalls().setsockopt(this.#fd, SOL_NETLINK, NETLINK_CAP_ACK, 1);
    syscalls().setsockopt(this.#fd, SOL_NETLINK, NETLINK_EXT_ACK, 1);
  }

  /** The namespace's number, never reused until the next boot. Linux has it from 5.14. */
  namespaceCookie(): string | undefined {
    const value = Buffer.alloc(8);
    const result = syscalls().getsockopt(this.#fd, SOL_SOCKET, SO_NETNS_COOKIE, value);
    return result < 0 ? undefined : value.readBigUInt64LE().toString();
  }

  /** Sends requests, and throws the first error whose code isn't tolerated. */
  execute(action: string, requests: Buffer, tolerated: readonly string[] = []): void {
    this.query(action, requests, () => undefined, tolerated);
  }

  /** Sends a request, which may be for a dump, and decodes all that comes back. */
  query<T>(action: string, request: Buffer, decode: Decoder<T>, tolerated: readonly string[] = []): T[] {
    for (let attempt = 1; ; attempt++) {
      const response = new NetlinkResponse(action, decode, tolerated);
      this.#send(action, request);
      const buffer = (sharedBuffer ??= Buffer.allocUnsafeSlow(RECEIVE_BYTES));
      for (let length; (length = syscalls().recv(this.#fd, 0, buffer)) !== EAGAIN;) {
        // More errors than the queue holds: those that fitted follow, and say more than this one.
        if (length === ENOBUFS) response.overflowed = true;
        else response.take(buffer.subarray(0, checked(action, length)));
      }
      const items = response.finish();
      if (!response.interrupted) return items;
      if (attempt === DUMP_ATTEMPTS) throw new Error(`${action}: it kept changing while it was read`);
    }
  }

  /**
   * A dump that keeps the kernel busy for milliseconds, run off the main thread. The socket must be idle.
   * `pace` is awaited after each part.
   */
  async slowDump<T>(
    action: string,
    request: Buffer,
    decode: Decoder<T>,
    pace?: () => Promise<void>,
  ): Promise<T[]> {
    const response = new NetlinkResponse(action, decode, []);
    const buffer = Buffer.allocUnsafeSlow(RECEIVE_BYTES);
    await promisify(write)(this.#fd, request);
    while (!response.ended) {
      const { bytesRead } = await promisify(read)(this.#fd, buffer, 0, buffer.length, null);
      response.take(buffer.subarray(0, bytesRead));
      await pace?.();
    }
    return response.finish();
  }

  /** Just after a deletion, closing a netfilter socket waits about 10 ms, so that is done off the main thread. */
  async close(): Promise<void> {
    if (this.protocol === NETLINK_NETFILTER) await promisify(close)(this.#fd);
    else closeSync(this.#fd);
  }

  #send(action: string, requests: Buffer): void {
    // A batch is one datagram, and may be far larger than net.core.wmem_max.
    if (requests.length > SMALL_SEND_BYTES) {
      syscalls().setsockopt(this.#fd, SOL_SOCKET, SO_SNDBUFFORCE, requests.length);
    }
    checked(action, syscalls().send(this.#fd, 0, requests));
  }
}

/** Gathers one response. A failure waits for `finish`, so that the socket's queue is always emptied. */
class NetlinkResponse<T> {
  interrupted = false;
  overflowed = false;
  ended = false;
  readonly #items: T[] = [];
  #failure: Error | undefined;

  constructor(
    private readonly action: string,
    private readonly decode: Decoder<T>,
    private readonly tolerated: readonly string[],
  ) {}

  take(datagram: Buffer): void {
    try {
      for (const message of readMessages(datagram)) this.#takeMessage(message);
    } catch (cause) {
      this.#failure ??= new Error(this.action, { cause });
      this.ended = true;
    }
  }

  finish(): T[] {
    if (this.#failure) throw this.#failure;
    if (this.overflowed) throw new SystemError(this.action, ENOBUFS);
    return this.#items;
  }

  #takeMessage({ type, flags, body }: Message): void {
    if (flags & NLM_F.DUMP_INTR) this.interrupted = true;
    if (type !== NLMSG_ERROR && type !== NLMSG_DONE) {
      const item = this.decode(body);
      if (item !== undefined) this.#items.push(item);
      return;
    }
    this.ended = true;
    const errno = body.readInt32LE(0);
    if (errno >= 0 || this.tolerated.includes(getSystemErrorName(errno))) return;
    const explanation = new Attributes(body, type === NLMSG_ERROR ? 4 + MESSAGE_HEADER_BYTES : 4);
    this.#failure ??= new SystemError(this.action, errno, explanation.string(NLMSGERR_ATTR_MSG));
  }
}
