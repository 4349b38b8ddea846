import { closeSync } from 'node:fs';
import { syscalls } from '../addon';
import { checked } from '../errno';
import { MESSAGE_HEADER_BYTES } from './writer';
import { AF_NETLINK, EAGAIN, ENOBUFS, NETLINK_ROUTE, openNetlink, SOL_NETLINK, SOL_SOCKET } from './socket';

const SO_RCVBUF = 8;
const NETLINK_ADD_MEMBERSHIP = 1;
const RTNLGRP = { LINK: 1, IPV4_IFADDR: 5, IPV6_IFADDR: 9 } as const;
const SOCKADDR_NL_BYTES = 12;
const POLLFD_BYTES = 8;
const POLLIN = 0x1;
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
    const fd = (this.#fd = openNetlink(NETLINK_ROUTE));
    const action = 'subscribe to link notifications';
    try {
      syscalls().setsockopt(fd, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES);
      // Connecting to the kernel gives the socket a port ID, without which it would hear nothing.
      const kernel = Buffer.alloc(SOCKADDR_NL_BYTES);
      kernel.writeUInt16LE(AF_NETLINK);
      checked(action, syscalls().connect(fd, kernel));
      for (const group of Object.values(RTNLGRP))
        checked(action, syscalls().setsockopt(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, group));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Says of each whether it has any to take. One system call, which doesn't wait. */
  static pending(all: readonly LinkNotifications[]): boolean[] {
    const pollfds = Buffer.alloc(all.length * POLLFD_BYTES);
    all.forEach((each, index) => {
      pollfds.writeInt32LE(each.#fd ?? -1, index * POLLFD_BYTES);
      pollfds.writeInt16LE(POLLIN, index * POLLFD_BYTES + 4);
    });
    syscalls().poll(0, pollfds);
    return all.map((_, index) => pollfds.readInt16LE(index * POLLFD_BYTES + 6) !== 0);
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
