import { deleteFlows, type Flow } from '../../linux/conntrack';
import type { Netns } from '../../linux/netns';
import { type Address, familyOf } from '../../model/net/address';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';
import { ChangeMemo, difference, planChanges, type PortChange, vipsOf } from '../difference';
import { isOurMark } from '../marks';
import { Memo } from '../memo';
import { plansOf, type Section } from '../section';
import {
  addressesOf,
  endpointDigits,
  type Endpoints,
  packEndpoint,
  type Port,
  splitEndpoints,
} from '../services/service';
import { portAt, vipAt } from '../services/vip-index';

const servingSets = new Memo<Port, Set<string>>();
const strandings = new ChangeMemo<boolean>();

/** The backends that don't answer this node. */
type Unreachable = Pick<ReadonlySet<Address>, 'has' | 'size'>;

const NONE: Unreachable = new Set();

/** Whether this change can leave a flow tracked to the wrong place. `before` may be unknown. */
export function strandsFlows(
  before: readonly Section[] | undefined,
  wanted: readonly Section[],
  unreachable = NONE,
): boolean {
  if (before === undefined) return true;
  return planChanges(plansOf(before), plansOf(wanted)).some((change) => {
    const [old, vips] = [vipsOf(change.before), vipsOf(change.after)];
    return strandings.get(old, vips, 0, () =>
      difference(old, vips).ports.some((port) => strands(port, unreachable)),
    );
  });
}

/**
 * Forgets UDP flows and unfinished SCTP handshakes whose backend no longer serves, or that began before their Service
 * did: the next packet picks anew. A TCP connection or an SCTP association can't move, and is left to end by itself.
 * A SYN that an unreachable backend never answered is forgotten too. For two minutes it would take any new connection
 * from the same source port there. `current` is asked once the flows are listed.
 */
export function purgeStaleFlows(
  netns: Netns,
  current: () => readonly Section[],
  unreachable = NONE,
): Promise<number> {
  return deleteFlows(netns, (flow) => canMove(flow, unreachable) && isStale(flow, current()));
}

function strands({ address, before, after }: PortChange, unreachable: Unreachable): boolean {
  const isTcp = (before ?? after)?.protocol === 'TCP';
  if (before === undefined || after === undefined) return !isTcp;
  if (isTcp && unreachable.size === 0) return false;
  const family = familyOf(address);
  const digits = endpointDigits(family);
  const lists = ['backends', 'draining'] as const;
  const arrived = new Set(lists.flatMap((list) => notAsIn(before[list], after[list], digits)));
  const left = lists.flatMap((list) =>
    notAsIn(after[list], before[list], digits).filter((each) => !arrived.has(each)),
  );
  return isTcp
    ? addressesOf(left.join('') as Endpoints, family).some((each) => unreachable.has(each))
    : left.length > 0;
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

function canMove({ protocol, hasReply, isAssured, replyAddress }: Flow, unreachable: Unreachable): boolean {
  if (protocol === PROTOCOL_NUMBER.TCP) return !hasReply && unreachable.has(replyAddress);
  return protocol === PROTOCOL_NUMBER.UDP || (protocol === PROTOCOL_NUMBER.SCTP && !isAssured);
}

function isStale(flow: Flow, sections: readonly Section[]): boolean {
  // A sidecar's REDIRECT took this one.
  if (/^7f.{6}$|^0{31}1$/.test(flow.replyAddress)) return false;
  const vip = plansOf(sections)
    .map(({ vips }) => vipAt(vips, flow.address))
    .find(Boolean);
  // A SYN that is sent again after its Service has gone would leave by the primary network.
  if (vip === undefined && flow.protocol === PROTOCOL_NUMBER.TCP) return false;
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
