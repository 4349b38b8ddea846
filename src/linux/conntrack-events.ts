import { closeSync } from 'node:fs';
import { syscalls } from './addon';
import { IPCTNL_MSG_CT } from './conntrack';
import { decodeEntry, type LocalEntry } from './conntrack-entries';
import { checked } from './errno';
import { EAGAIN, ENOBUFS, NETLINK_NETFILTER, SOL_SOCKET, subscribe } from './netlink/socket';
import { MESSAGE_HEADER_BYTES } from './netlink/writer';

const SO_RCVBUFFORCE = 33;
const NFNLGRP_CONNTRACK = { NEW: 1, UPDATE: 2, DESTROY: 3 } as const;
const HEADER_OFFSET = { type: 4, portId: 12 } as const;
/** Room for about 40,000 events. The kernel takes only what is in use. */
const QUEUE_BYTES = 16 * 1024 * 1024;
const MAX_EVENTS = 20_000;

export interface ConntrackEvent extends LocalEntry {
  readonly isGone: boolean;
  /** A process asked for the change. Otherwise a packet or a timer made it. */
  readonly wasRequested: boolean;
}

/** The changes to the translated connections of the namespace that the thread is in. */
export class ConntrackEvents {
  readonly #fd = subscribe('subscribe to connections', NETLINK_NETFILTER, Object.values(NFNLGRP_CONNTRACK));
  readonly #buffer = Buffer.alloc(4096);

  constructor() {
    syscalls().setsockopt(this.#fd, SOL_SOCKET, SO_RCVBUFFORCE, QUEUE_BYTES);
  }

  /** Takes those that wait, up to a limit. Says whether the kernel had to drop some. */
  take(visit: (event: ConntrackEvent) => void): { hasLost: boolean } {
    const buffer = this.#buffer;
    let hasLost = false;
    for (let count = 0; count < MAX_EVENTS; count++) {
      const length = syscalls().recv(this.#fd, 0, buffer);
      if (length === EAGAIN) break;
      hasLost ||= length === ENOBUFS;
      if (length === ENOBUFS) continue;
      const event = decodeEvent(buffer.subarray(0, checked('read an event', length)));
      if (event) visit(event);
    }
    return { hasLost };
  }

  close(): void {
    closeSync(this.#fd);
  }
}

/** Takes a whole message, with its header. */
export function decodeEvent(message: Buffer): ConntrackEvent | undefined {
  const found = decodeEntry(message.subarray(MESSAGE_HEADER_BYTES));
  if (!found) return undefined;
  const isGone = message[HEADER_OFFSET.type] === IPCTNL_MSG_CT.DELETE;
  const wasRequested = message.readUInt32LE(HEADER_OFFSET.portId) !== 0;
  return { id: found.id, entry: found.entry, isGone, wasRequested };
}
