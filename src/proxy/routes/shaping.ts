import { encode } from '../../linux/netlink/writer';
import type { Netns } from '../../linux/netns';
import {
  handleOf,
  listClasses,
  rootHandle,
  writeDeleteClass,
  writeHtbClass,
  writeHtbRoot,
} from '../../linux/rtnetlink/traffic-control';
import { numberKeys } from '../gateway/numbering';
import type { Classes } from '../gateway/role';
import type { GatewayShare } from '../gateway/config';

const ROOT_MAJOR = 0x98;
/** A class's number is also the handle of its queue, so all lie between the root's and the kernel's own. */
const FIRST_CLASS = 0x100;
const MAX_SHARES = (0x8000 - FIRST_CLASS) / 2;
const BURST_MS = 10;
const QUEUE_MS = 50;
/** Room for a few of the 64 KiB packets that offloading makes. */
const MIN_QUEUE_BYTES = 256 * 1024;
const MAX_QUEUE_BYTES = 16 * 1024 * 1024;

type Limited = Classes & { readonly share: GatewayShare; readonly bitsPerSecond: number };

/** The shares that have a limit, each with its classes. */
export function classesOf(shares: readonly GatewayShare[]): Limited[] {
  const numbers = numberKeys(
    shares.flatMap(({ name, bitsPerSecond }) => (bitsPerSecond ? [name] : [])).sort(),
    MAX_SHARES,
  );
  return shares.flatMap((share) => {
    const number = numbers.get(share.name);
    if (number === undefined || !share.bitsPerSecond) return [];
    const toBackend = handleOf(ROOT_MAJOR, FIRST_CLASS + number * 2);
    return [{ share, bitsPerSecond: share.bitsPerSecond, toBackend, toClient: toBackend + 1 }];
  });
}

/**
 * Makes the link's traffic classes those of the shares. Both directions leave a gateway by this one link,
 * so both are queued rather than dropped. What has no class, VRRP included, passes the queues by.
 */
export function shapeLink(netns: Netns, linkIndex: number, shares: readonly GatewayShare[]): void {
  const wanted = new Map<number, number>();
  for (const { toBackend, toClient, bitsPerSecond } of classesOf(shares)) {
    for (const handle of [toBackend, toClient]) wanted.set(handle, Math.ceil(bitsPerSecond / 8));
  }
  const root = handleOf(ROOT_MAJOR, 0);
  if (rootHandle(netns, linkIndex) !== root) {
    // Before any share needs it: the link drops what it is sent while its root is changed.
    const request = encode((writer) => writeHtbRoot(writer, linkIndex, root));
    netns.route.execute('set up HTB (module sch_htb)', request, wanted.size === 0 ? ['ENOENT'] : []);
  }

  const present = listClasses(netns, linkIndex);
  const requests = encode((writer) => {
    for (const [handle, bytesPerSecond] of wanted) {
      if (present.get(handle) === bytesPerSecond) continue;
      const queueBytes = Math.ceil((bytesPerSecond * QUEUE_MS) / 1000);
      writeHtbClass(writer, linkIndex, {
        handle,
        bytesPerSecond,
        burstMs: BURST_MS,
        queueBytes: Math.min(Math.max(queueBytes, MIN_QUEUE_BYTES), MAX_QUEUE_BYTES),
      });
    }
    for (const handle of present.keys()) {
      if (handle >>> 16 === ROOT_MAJOR && !wanted.has(handle)) writeDeleteClass(writer, linkIndex, handle);
    }
  });
  if (requests.length > 0) netns.route.execute("limit the claims' bandwidth", requests);
}
