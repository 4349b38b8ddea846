import { deleteFlows, type Flow } from '../linux/conntrack';
import type { Netns } from '../linux/netns';
import { type Address, familyOf } from '../model/address';
import { difference, NO_FRONTS, type PortChange, StepMemo } from './difference';
import { positionsIn } from './front-index';
import { isOurMark } from './identifiers';
import type { Plan } from './plan';
import { type Endpoint, type Front, type Port, PROTOCOL_NUMBER, unpackEndpoints } from './service';

const strandings = new StepMemo<boolean>();

/**
 * Whether this step can leave a UDP or SCTP flow tracked to the wrong place. `before` has the same
 * layout, or is unknown.
 */
export function strandsFlows(before: Plan | undefined, wanted: Plan): boolean {
  if (before === undefined) return true;
  return wanted.paths.some(({ fronts }, index) => {
    const old = before.paths[index]?.fronts ?? NO_FRONTS;
    return strandings.get(old, fronts, 0, () => difference(old, fronts).ports.some(strands));
  });
}

/**
 * Forgets UDP and SCTP flows whose backend no longer serves, or that began before their Service did: the
 * next packet picks anew. TCP is left to end by itself. `current` is asked once the flows are listed.
 */
export function purgeStaleFlows(netns: Netns, current: () => Plan): Promise<number> {
  return deleteFlows(netns, (flow) => isStale(flow, current()));
}

function strands({ address, before, after }: PortChange): boolean {
  if ((before ?? after)?.protocol === 'TCP') return false;
  if (before === undefined || after === undefined) return true;
  const kept = new Set(serving(address, after).map(endpointKey));
  return serving(address, before).some((endpoint) => !kept.has(endpointKey(endpoint)));
}

function isStale(flow: Flow, plan: Plan): boolean {
  if (flow.protocol !== PROTOCOL_NUMBER.UDP && flow.protocol !== PROTOCOL_NUMBER.SCTP) return false;
  // A sidecar's REDIRECT took this one.
  if (/^7f.{6}$|^0{31}1$/.test(flow.replyAddress)) return false;
  const front = plan.paths.map(({ fronts }) => frontAt(fronts, flow.address)).find(Boolean);
  if (front === undefined) return isOurMark(flow.mark) && flow.replyAddress !== flow.address;
  const port = front.ports.find(
    ({ protocol, port }) => PROTOCOL_NUMBER[protocol] === flow.protocol && port === flow.port,
  );
  const endpoints = port === undefined ? [] : serving(front.address, port);
  return !endpoints.some(({ address, port }) => address === flow.replyAddress && port === flow.replyPort);
}

function frontAt(fronts: readonly Front[], address: Address): Front | undefined {
  const position = positionsIn(fronts).get(address);
  return position === undefined ? undefined : fronts[position];
}

function serving(front: Address, { backends, draining }: Port): Endpoint[] {
  return [backends, draining].flatMap((list) => (list ? unpackEndpoints(list, familyOf(front)) : []));
}

function endpointKey({ address, port }: Endpoint): string {
  return `${address}:${port}`;
}
