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
import { ROOT_MAJOR } from '../gateway/traffic-classes';
import type { NetworkPlan } from '../section';

const BURST_MS = 10;
const QUEUE_MS = 50;
/** Room for a few of the 64 KiB packets that offloading makes. */
const MIN_QUEUE_BYTES = 256 * 1024;
const MAX_QUEUE_BYTES = 16 * 1024 * 1024;

/**
 * Makes the link's traffic classes those of a gateway's plans. Both directions leave a gateway by this one link,
 * so both are queued rather than dropped. What has no class, VRRP included, passes the queues by.
 */
export function shapeLink(netns: Netns, plans: readonly NetworkPlan[]): void {
  const linkIndex = plans[0]?.uplink.links[0]?.index;
  if (linkIndex === undefined) return;
  const shaped = plans.flatMap(({ role }) => (role?.kind === 'gateway' ? role.shaped : []));
  const wanted = new Map<number, number>();
  for (const { toBackend, toClient, bitsPerSecond } of shaped) {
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
