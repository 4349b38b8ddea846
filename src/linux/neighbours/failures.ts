import { closeSync } from 'node:fs';
import { syscalls } from '../addon';
import { checked } from '../errno';
import { readMessages } from '../netlink/reader';
import { EAGAIN, ENOBUFS, NETLINK_ROUTE, SO_RCVBUF, SOL_SOCKET, subscribe } from '../netlink/socket';
import { MESSAGE_HEADER_BYTES } from '../netlink/writer';
import { areReadable } from '../poll';
import { decodeNeighbour, NDM_STATE_OFFSET, type Neighbour, NUD, RTM_NEWNEIGH } from './cache';
import { receiveOnly } from './socket-filter';

const RTNLGRP_NEIGH = 3;
const NLMSG_TYPE_OFFSET = 4;
/** All the kernel memory that a pod can make us hold. A failure that doesn't fit comes again with the next try. */
const QUEUE_BYTES = 64 * 1024;
const MAX_MESSAGES = 256;
const MESSAGE_BYTES = 512;

/** The neighbours that one namespace's kernel gives up on. Until it is closed, it keeps the namespace alive. */
export class NeighbourFailures {
  #fd: number | undefined;

  /** Listens in the namespace that the thread is in. */
  constructor() {
    const fd = subscribe('subscribe to neighbour notifications', NETLINK_ROUTE, [RTNLGRP_NEIGH]);
    try {
      syscalls().setsockopt(fd, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES);
      receiveOnly(fd, [
        [NLMSG_TYPE_OFFSET, RTM_NEWNEIGH],
        [MESSAGE_HEADER_BYTES + NDM_STATE_OFFSET, NUD.FAILED],
      ]);
    } catch (error) {
      closeSync(fd);
      throw error;
    }
    this.#fd = fd;
  }

  static pending(all: readonly NeighbourFailures[]): boolean[] {
    return areReadable(all.map((each) => each.#fd));
  }

  take(): Neighbour[] {
    const failed: Neighbour[] = [];
    const buffer = Buffer.alloc(MESSAGE_BYTES);
    for (let count = 0; count < MAX_MESSAGES && this.#fd !== undefined; count++) {
      const length = syscalls().recv(this.#fd, 0, buffer);
      if (length === EAGAIN) break;
      if (length === ENOBUFS) continue;
      for (const { body } of readMessages(
        buffer.subarray(0, checked('read neighbour notifications', length)),
      )) {
        const neighbour = decodeNeighbour(body);
        if (neighbour?.state === NUD.FAILED) failed.push(neighbour);
      }
    }
    return failed;
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}
