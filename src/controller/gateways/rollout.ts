import { familiesOf } from '../../model/api/bgp';
import { FAMILIES, type Family, familyOf, type Address } from '../../model/net/address';
import { hostOf, type CachedGateway } from '../caches/gateway-pods';
import { hasMoved, isHealthy, isStaying, type ObservedGateway } from './members';

export interface RolloutSpec {
  readonly replicas: number;
  readonly revision: string;
  /** The class's addresses for gateways, each `address/length`. */
  readonly staticAddresses: readonly string[];
  /** Whether those have room for one more pod. */
  readonly hasSpareAddress: boolean;
}

export type RolloutStep =
  | { readonly kind: 'create' }
  | { readonly kind: 'delete'; readonly pod: CachedGateway; readonly why: string }
  | { readonly kind: 'wait' };

/** The next step of a rollout. A pod that works goes only while another can take over, and the holder goes last. */
export function nextStep(
  gateways: readonly ObservedGateway[],
  holder: ObservedGateway | undefined,
  target: RolloutSpec,
): RolloutStep {
  const staying = gateways.filter(isStaying);
  const ended = gateways.find(({ pod, nodeGone }) => !pod.terminating && (pod.finished || nodeGone));
  if (ended) return { kind: 'delete', pod: ended.pod, why: 'it has ended' };
  const moved = staying.find(hasMoved);
  if (moved) return { kind: 'delete', pod: moved.pod, why: 'its address has changed' };
  // If all seem lost it is more likely we who are cut off, and they still serve.
  const lost = staying.some(isHealthy) ? staying.find((each) => each.lost) : undefined;
  if (lost) return { kind: 'delete', pod: lost.pod, why: 'its node is silent' };
  if (staying.length < target.replicas) return { kind: 'create' };

  const sole =
    target.replicas === 1
      ? staying.find((each) => isHealthy(each) && isOutdated(each.pod, target))
      : undefined;
  return (sole && replaceSole(sole, staying, target)) ?? removeNext(staying, holder, target);
}

/** Its successor comes first, if there is an address and a node for one. */
function replaceSole(
  sole: ObservedGateway,
  staying: readonly ObservedGateway[],
  target: RolloutSpec,
): RolloutStep | undefined {
  if (staying.length === 1) return target.hasSpareAddress ? { kind: 'create' } : undefined;
  const successor = staying.find(({ pod }) => !isOutdated(pod, target));
  if (!successor || staying.length > 2) return undefined;
  const isDue = isUnschedulable(successor) || (isHealthy(successor) && canTakeOver([successor], sole));
  return isDue ? { kind: 'delete', pod: sole.pod, why: 'it is out of date' } : { kind: 'wait' };
}

function removeNext(
  staying: readonly ObservedGateway[],
  holder: ObservedGateway | undefined,
  target: RolloutSpec,
): RolloutStep {
  const keepPriority = (each: ObservedGateway): number => (each === holder ? 2 : Number(isHealthy(each)));
  const crowding = ({ pod }: ObservedGateway): number =>
    staying.filter((each) => each.pod.node === pod.node).length;
  const surplus = staying.length > target.replicas;
  const [next] = staying
    .filter(({ pod }) => surplus || isOutdated(pod, target))
    .sort((a, b) => keepPriority(a) - keepPriority(b) || crowding(b) - crowding(a));
  if (!next || next.lost) return { kind: 'wait' };
  const others = staying.filter((each) => each !== next);
  // A pod without BGP keeps all others off its node, so those may be waiting for this very one.
  const awaited = others.filter(
    (each) => !(isUnschedulable(each) && each.pod.speaksBgp && !next.pod.speaksBgp),
  );
  const isSpare = others.length === 0 || (awaited.every(isHealthy) && canTakeOver(awaited, next));
  // One that is Ready may well be serving, although its agent doesn't say so.
  const isIdle = next !== holder && !next.pod.ready;
  if (!isSpare && !isIdle) return { kind: 'wait' };
  return { kind: 'delete', pod: next.pod, why: surplus ? 'there are too many' : 'it is out of date' };
}

function isUnschedulable({ pod }: ObservedGateway): boolean {
  return pod.node === undefined && pod.waitingReason !== undefined;
}

/** Whether one of them has its connections, and they announce each family that it does. */
function canTakeOver(others: readonly ObservedGateway[], { pod, status }: ObservedGateway): boolean {
  const announces = (family: Family): boolean =>
    others.some((each) => !each.pod.speaksBgp || familiesOf(each.status?.sessions).includes(family));
  return (
    others.some((each) => !each.status?.unsynced?.includes(pod.uid)) &&
    familiesOf(status?.sessions).every(announces)
  );
}

function isOutdated(pod: CachedGateway, { revision, staticAddresses }: RolloutSpec): boolean {
  const families = new Set(staticAddresses.flatMap(hostOf).map(familyOf));
  const fitting = pod.staticAddresses.filter((each) => staticAddresses.includes(each));
  return pod.revision !== revision || fitting.length < Math.max(families.size, pod.staticAddresses.length);
}

/** One of each family that is `offered`, or `undefined` if a family has none left. */
export function freeStaticAddresses(
  offered: readonly string[],
  inUse: readonly Address[],
): string[] | undefined {
  const chosen = FAMILIES.map((family) =>
    offered.filter((each) => hostOf(each).map(familyOf).includes(family)),
  )
    .filter((list) => list.length > 0)
    .map((list) => list.find((each) => !hostOf(each).some((address) => inUse.includes(address))));
  return chosen.every((each) => each !== undefined) ? chosen : undefined;
}
