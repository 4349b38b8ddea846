import { encode, type Writer } from '../../linux/netlink/writer';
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
  const wanted = limitsOf(plans);
  // The gateway's process then gives each class its part of the limit.
  const isDivided = plans.some(({ role }) => role?.kind === 'gateway' && role.sourcePorts);
  const root = handleOf(ROOT_MAJOR, 0);
  if (rootHandle(netns, linkIndex) !== root) {
    // Before any share needs it: the link drops what it is sent while its root is changed.
    const request = encode((writer) => writeHtbRoot(writer, linkIndex, root));
    netns.route.execute('set up HTB (module sch_htb)', request, wanted.size === 0 ? ['ENOENT'] : []);
  }

  const present = listClasses(netns, linkIndex);
  const requests = encode((writer) => {
    for (const [handle, bytesPerSecond] of wanted) {
      const rate = present.get(handle)?.bytesPerSecond;
      if (isDivided ? rate === undefined : rate !== bytesPerSecond)
        writeLimit(writer, linkIndex, handle, bytesPerSecond);
    }
    for (const handle of present.keys()) {
      if (handle >>> 16 === ROOT_MAJOR && !wanted.has(handle)) writeDeleteClass(writer, linkIndex, handle);
    }
  });
  if (requests.length > 0) netns.route.execute("limit the claims' bandwidth", requests);
}

/** The bytes per second of each traffic class, by its handle. */
export function limitsOf(plans: readonly NetworkPlan[]): Map<number, number> {
  const shaped = plans.flatMap(({ role }) => (role?.kind === 'gateway' ? role.shaped : []));
  return new Map(
    shaped.flatMap(({ toBackend, toClient, bitsPerSecond }) =>
      [toBackend, toClient].map((handle) => [handle, Math.ceil(bitsPerSecond / 8)]),
    ),
  );
}

export function writeLimit(writer: Writer, linkIndex: number, handle: number, bytesPerSecond: number): void {
  const queueBytes = Math.ceil((bytesPerSecond * QUEUE_MS) / 1000);
  writeHtbClass(writer, linkIndex, {
    handle,
    bytesPerSecond,
    burstMs: BURST_MS,
    queueBytes: Math.min(Math.max(queueBytes, MIN_QUEUE_BYTES), MAX_QUEUE_BYTES),
  });
}
