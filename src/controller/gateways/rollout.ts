import { FAMILIES, familyOf, type Address } from '../../model/net/address';
import { hostOf, type CachedGateway } from '../caches/gateway-pods';
import { hasMoved, isHealthy, isStaying, type ObservedGateway } from './members';

export interface RolloutSpec {
  readonly replicas: number;
  readonly revision: string;
  /** The class's addresses for gateways, each `address/length`. */
  readonly staticAddresses: readonly string[];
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

  const keepPriority = (each: ObservedGateway): number => (each === holder ? 2 : Number(isHealthy(each)));
  const crowding = ({ pod }: ObservedGateway): number =>
    staying.filter((each) => each.pod.node === pod.node).length;
  const surplus = staying.length > target.replicas;
  const [next] = staying
    .filter(({ pod }) => surplus || isOutdated(pod, target))
    .sort((a, b) => keepPriority(a) - keepPriority(b) || crowding(b) - crowding(a));
  if (!next || next.lost) return { kind: 'wait' };
  const othersHealthy = staying.every((each) => each === next || isHealthy(each));
  // One that is Ready may well be serving, although its agent doesn't say so.
  const isIdle = next !== holder && !next.pod.ready;
  if (!othersHealthy && !isIdle) return { kind: 'wait' };
  return { kind: 'delete', pod: next.pod, why: surplus ? 'there are too many' : 'it is out of date' };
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
