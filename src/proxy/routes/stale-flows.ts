import { deleteFlows, type Flow } from '../../linux/conntrack';
import type { Netns } from '../../linux/netns';
import { familyOf } from '../../model/net/address';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';
import { ChangeMemo, difference, planChanges, type PortChange, vipsOf } from '../difference';
import { isOurMark } from '../marks';
import { Memo } from '../memo';
import { plansOf, type Section } from '../section';
import { endpointDigits, type Endpoints, packEndpoint, type Port, splitEndpoints } from '../services/service';
import { portAt, vipAt } from '../services/vip-index';

const servingSets = new Memo<Port, Set<string>>();
const strandings = new ChangeMemo<boolean>();

/** Whether this change can leave a UDP or SCTP flow tracked to the wrong place. `before` may be unknown. */
export function strandsFlows(before: readonly Section[] | undefined, wanted: readonly Section[]): boolean {
  if (before === undefined) return true;
  return planChanges(plansOf(before), plansOf(wanted)).some((change) => {
    const [old, vips] = [vipsOf(change.before), vipsOf(change.after)];
    return strandings.get(old, vips, 0, () => difference(old, vips).ports.some(strands));
  });
}

/**
 * Forgets UDP flows and unfinished SCTP handshakes whose backend no longer serves, or that began before their Service
 * did: the next packet picks anew. A TCP connection or an SCTP association can't move, and is left to end by itself.
 * `current` is asked once the flows are listed.
 */
export function purgeStaleFlows(netns: Netns, current: () => readonly Section[]): Promise<number> {
  return deleteFlows(netns, (flow) => isStale(flow, current()));
}

function strands({ address, before, after }: PortChange): boolean {
  if ((before ?? after)?.protocol === 'TCP') return false;
  if (before === undefined || after === undefined) return true;
  const digits = endpointDigits(familyOf(address));
  const lists = ['backends', 'draining'] as const;
  const arrived = new Set(lists.flatMap((list) => notAsIn(before[list], after[list], digits)));
  return lists.some((list) => notAsIn(after[list], before[list], digits).some((each) => !arrived.has(each)));
}

/** The endpoints that `other` doesn't have at the same position. Nearly all keep theirs. */
function notAsIn(other: Endpoints | undefined, endpoints: Endpoints | undefined, digits: number): string[] {
  const moved: string[] = [];
  for (let start = 0; endpoints !== undefined && endpoints !== other && start < endpoints.length;) {
    const endpoint = endpoints.slice(start, start + digits);
    if (!other?.startsWith(endpoint, start)) moved.push(endpoint);
    start += digits;
  }
  return moved;
}

function isStale(flow: Flow, sections: readonly Section[]): boolean {
  const isHandshake = flow.protocol === PROTOCOL_NUMBER.SCTP && !flow.isAssured;
  if (flow.protocol !== PROTOCOL_NUMBER.UDP && !isHandshake) return false;
  // A sidecar's REDIRECT took this one.
  if (/^7f.{6}$|^0{31}1$/.test(flow.replyAddress)) return false;
  const vip = plansOf(sections)
    .map(({ vips }) => vipAt(vips, flow.address))
    .find(Boolean);
  if (vip === undefined) return isOurMark(flow.mark) && flow.replyAddress !== flow.address;
  const port = portAt(vip, flow.protocol, flow.port);
  if (port === undefined) return !vip.outside;
  const family = familyOf(flow.address);
  const serving = servingSets.get(
    port,
    0,
    () =>
      new Set([port.backends, port.draining].flatMap((list) => (list ? splitEndpoints(list, family) : []))),
  );
  return !serving.has(packEndpoint({ address: flow.replyAddress, port: flow.replyPort }));
}
