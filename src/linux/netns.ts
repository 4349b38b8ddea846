import { closeSync, constants, fstatSync, openSync, readFileSync, statSync } from 'node:fs';
import { hasCode } from '../model/errors';
import type { NetnsIdentity } from '../model/sandbox-record';
import { syscalls } from './addon';
import { checked } from './errno';
import { LinkNotifications } from './netlink/link-notifications';
import { NETLINK_NETFILTER, NETLINK_ROUTE, NetlinkSocket } from './netlink/socket';

const CLONE_NEWNET = 0x40000000;

let bootId: string | undefined;
let own: { fd: number; device: number; inode: number } | undefined;

export function currentBootId(): string {
  return (bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim());
}

function ownNamespace(): NonNullable<typeof own> {
  if (own) return own;
  const fd = openSync('/proc/thread-self/ns/net', constants.O_RDONLY);
  const { dev, ino } = fstatSync(fd);
  return (own = { fd, device: dev, inode: ino });
}

/** An open network namespace. Until it is closed, it keeps even a deleted pod's links alive. */
export class Netns {
  #route: NetlinkSocket | undefined;
  #netfilter: NetlinkSocket | undefined;
  #linkNotifications: LinkNotifications | undefined;
  readonly #closeHandlers: (() => void)[] = [];
  #closed = false;

  private constructor(
    readonly path: string,
    readonly fd: number,
    readonly inode: number,
  ) {}

  /** Gives `undefined` where there is no namespace: no such path, or a file that was unmounted. */
  static open(path: string): Netns | undefined {
    let fd: number;
    try {
      fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ESRCH')) return undefined;
      throw error;
    }
    const { dev, ino } = fstatSync(fd);
    if (dev === ownNamespace().device) return new Netns(path, fd, ino);
    closeSync(fd);
    return undefined;
  }

  /** A new namespace that nothing else is in, and that ends when it is closed. */
  static create(): Netns {
    const { fd: home } = ownNamespace();
    checked('make a network namespace', syscalls().unshare(CLONE_NEWNET));
    try {
      const fd = openSync('/proc/thread-self/ns/net', constants.O_RDONLY);
      return new Netns(`/proc/self/fd/${fd}`, fd, fstatSync(fd).ino);
    } finally {
      checked("return to the process's own namespace", syscalls().setns(home, CLONE_NEWNET));
    }
  }

  /** Opens the namespace at `path` only if it is still the one that had this identity. */
  static reopen(path: string, identity: NetnsIdentity): Netns | undefined {
    const netns = identity.bootId === currentBootId() ? Netns.open(path) : undefined;
    if (netns === undefined) return undefined;
    let same = false;
    try {
      same = netns.inode === identity.inode && netns.identity().cookie === identity.cookie;
      return same ? netns : undefined;
    } finally {
      if (!same) netns.#closeQuietly();
    }
  }

  /** Whether this process runs in it. For the plugin and the agent, that makes it the host's. */
  get isOwn(): boolean {
    return this.inode === ownNamespace().inode;
  }

  /** Whether its path still leads to it. While it is open, no other namespace can have its inode. */
  isInPlace(): boolean {
    try {
      const { dev, ino } = statSync(this.path);
      return dev === ownNamespace().device && ino === this.inode;
    } catch {
      return false; // Opening it again tells "gone" from any other error.
    }
  }

  identity(): NetnsIdentity {
    const cookie = this.route.namespaceCookie();
    return { bootId: currentBootId(), inode: this.inode, ...(cookie === undefined ? {} : { cookie }) };
  }

  get route(): NetlinkSocket {
    return (this.#route ??= this.inside(() => new NetlinkSocket(NETLINK_ROUTE)));
  }

  get netfilter(): NetlinkSocket {
    return (this.#netfilter ??= this.inside(() => new NetlinkSocket(NETLINK_NETFILTER)));
  }

  /** Has every change from its first use on. */
  subscribeToLinks(): LinkNotifications {
    return (this.#linkNotifications ??= this.inside(() => new LinkNotifications()));
  }

  /** For whatever else would keep the namespace alive. */
  onClose(handler: () => void): void {
    this.#closeHandlers.push(handler);
  }

  /** Runs synchronous work in the namespace. A socket or a child process made there stays there. */
  inside<T>(work: () => T): T {
    // The descriptor's number may by now belong to another pod's namespace.
    if (this.#closed) throw new Error(`enter ${this.path}: it was closed`);
    // A gateway has no right to call setns, not even for where it is.
    if (this.isOwn) return work();
    checked(`enter ${this.path}`, syscalls().setns(this.fd, CLONE_NEWNET));
    try {
      return work();
    } finally {
      checked("return to the process's own namespace", syscalls().setns(ownNamespace().fd, CLONE_NEWNET));
    }
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    const sockets = [this.#route, this.#netfilter].filter((socket) => socket !== undefined);
    this.#route = this.#netfilter = undefined;
    this.#linkNotifications?.close();
    for (const handler of this.#closeHandlers) handler();
    closeSync(this.fd);
    await Promise.all(sockets.map((socket) => socket.close()));
  }

  #closeQuietly(): void {
    // close(2) releases the descriptor even when it reports an error.
    this.close().catch(() => undefined);
  }
}
