import { closeSync } from 'node:fs';
import { syscalls } from '../addon';
import { checked } from '../errno';
import { areReadable } from '../poll';
import { MESSAGE_HEADER_BYTES } from './writer';
import { EAGAIN, ENOBUFS, NETLINK_ROUTE, SO_RCVBUF, SOL_SOCKET, subscribe } from './socket';

const RTNLGRP = { LINK: 1, IPV4_IFADDR: 5, IPV6_IFADDR: 9 } as const;
/** In `ifinfomsg` and `ifaddrmsg` alike. */
const INDEX_OFFSET = MESSAGE_HEADER_BYTES + 4;
/** All the kernel memory that a pod can make us hold. An overflow costs only a look at every link. */
const QUEUE_BYTES = 16 * 1024;
/** More than the queue holds, so that only a writer who keeps up with us reaches it. */
const MAX_MESSAGES = 128;

/**
 * The kernel's notifications of one namespace's links and addresses. They say only where to look, so
 * losing some does no harm. Until it is closed, it keeps the namespace alive.
 */
export class LinkNotifications {
  #fd: number | undefined;

  /** Listens in the namespace that the thread is in. */
  constructor() {
    this.#fd = subscribe('subscribe to link notifications', NETLINK_ROUTE, Object.values(RTNLGRP));
    syscalls().setsockopt(this.#fd, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES);
  }

  /** Says of each whether it has any to take. */
  static pending(all: readonly LinkNotifications[]): boolean[] {
    return areReadable(all.map((each) => each.#fd));
  }

  /** Empties the queue, and gives the indexes of the links that changed, or `all` if some were lost. */
  take(): ReadonlySet<number> | 'all' {
    const indexes = new Set<number>();
    // The rest of each message is discarded.
    const head = Buffer.alloc(INDEX_OFFSET + 4);
    let overflowed = false;
    for (let count = 0; count < MAX_MESSAGES; count++) {
      const length = this.#fd === undefined ? EAGAIN : syscalls().recv(this.#fd, 0, head);
      if (length === EAGAIN) return overflowed ? 'all' : indexes;
      if (length === ENOBUFS) overflowed = true;
      else if (checked('read link notifications', length) > 0) indexes.add(head.readInt32LE(INDEX_OFFSET));
    }
    return 'all';
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}
