/** The ranges of Byway's IPAM, and what keeps it from giving or freeing addresses. */
import { rangeUsage, type RangeUsage } from '../../diagnosis/range-usage';
import { append } from '../../model/groups';
import { type AddressRange, intersection } from '../../model/net/address-range';
import { describeRange, formatRange, sizeOfRange, type PodRange } from '../../model/npwg/ipam-config';
import type { Problem } from '../../model/problem';
import { warning } from '../check';
import type { ClusterFacts } from '../cluster/facts';
import {
  ipamPluginMissing,
  podAddressCrdMissing,
  rangeFull,
  strandedAddresses,
} from '../cluster/pod-addresses';
import type { StatusFacts } from './gather';
import { podsIn } from './pods';

/** Counts are text, as those of a /64 are too large for a JSON number. They cover the whole cluster. */
export interface RangeReport {
  readonly range: string;
  readonly networkName?: string;
  readonly attachments: readonly string[];
  readonly size: string;
  /** All three are absent if the user may not list PodAddresses. The last two also need IPAddresses. */
  readonly used?: string;
  readonly reserved?: string;
  readonly free?: string;
  readonly state: 'Ready' | 'Full' | 'Unknown' | 'NoCRD';
}

/** Those of the attachments that the report lists, and of those that its pods wait for. */
export function reportRanges(
  { namespace, facts, podAddresses, poolAddresses, lacksPodAddressCrd }: StatusFacts,
  listed: ReadonlySet<string>,
): { ranges: RangeReport[]; problems: Problem[] } {
  const requested = new Set(podsIn(facts, namespace).flatMap((pod) => pod.requested));
  const usages = rangeUsage(facts.attachmentFacts?.values() ?? [], podAddresses ?? [], poolAddresses).filter(
    (usage) => usage.attachments.some((name) => listed.has(name) || requested.has(name)),
  );
  const attachments = [...new Set(usages.flatMap((usage) => usage.attachments))];
  const bare = (facts.daemons?.agents ?? []).flatMap(({ node, state, lacksBinary }) =>
    lacksBinary && state !== 'Down' ? node : [],
  );
  const stateOf = ({ free }: RangeUsage): RangeReport['state'] => {
    if (lacksPodAddressCrd) return 'NoCRD';
    if (!podAddresses) return 'Unknown';
    if (free === 0n) return 'Full';
    return poolAddresses ? 'Ready' : 'Unknown';
  };
  return {
    ranges: usages.map((usage) => ({
      range: formatRange(usage.range),
      networkName: usage.range.networkName || undefined,
      attachments: usage.attachments,
      size: String(sizeOfRange(usage.range)),
      used: podAddresses && String(usage.used),
      ...(podAddresses && poolAddresses && { reserved: String(usage.reserved), free: String(usage.free) }),
      state: stateOf(usage),
    })),
    problems: [
      ...(attachments.length > 0 && lacksPodAddressCrd ? [podAddressCrdMissing(attachments)] : []),
      ...(attachments.length > 0 && bare.length > 0 ? [ipamPluginMissing(attachments, bare)] : []),
      ...usages.filter(({ free }) => free === 0n).map(rangeFull),
      ...overlaps(facts, usages),
      ...strandedAddresses(facts, podAddresses ?? []),
    ],
  };
}

interface RangePart extends AddressRange {
  readonly attachment: string;
  readonly range: PodRange;
}

/** Only a PodNetwork says that two attachments are one network. One `master` may lead to two, on different nodes. */
function overlaps({ networks }: ClusterFacts, usages: readonly RangeUsage[]): Problem[] {
  const byNetwork = new Map<string, RangePart[]>();
  for (const { range, attachments } of usages)
    for (const [network, attachment] of new Map(attachments.map((name) => [networks.keyOf(name), name])))
      for (const part of range.parts) append(byNetwork, network, { ...part, attachment, range });
  return [...byNetwork].flatMap(([network, parts]) => {
    const pair = firstOverlap(parts)?.map(
      ({ range, attachment }) => `${describeRange(range)} (${attachment})`,
    );
    if (!pair) return [];
    return warning(
      'RangesOverlap',
      `Two pods on ${network} may get one address, as the ${pair.join(' and the ')} overlap, and differ in "network_name"`,
      'Give both the same "network_name", or ranges that don\'t overlap',
    );
  });
}

function firstOverlap(parts: RangePart[]): [RangePart, RangePart] | undefined {
  let furthest: RangePart | undefined;
  for (const part of parts.sort((a, b) => a.family.localeCompare(b.family) || Number(a.first - b.first))) {
    if (furthest && furthest.range.networkName !== part.range.networkName && intersection(furthest, part))
      return [furthest, part];
    if (furthest?.family !== part.family || part.last > furthest.last) furthest = part;
  }
  return undefined;
}
