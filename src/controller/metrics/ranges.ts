import { rangeUsage } from '../../diagnosis/range-usage';
import type { Address } from '../../model/net/address';
import { formatRange } from '../../model/npwg/ipam-config';
import type { ControllerCaches } from '../caches/caches';
import type { LeaderGauges } from './leader-gauges';

const HELP = {
  used: 'Addresses of the range that pods hold.',
  reserved:
    'Addresses of the range that no pod holds, and that a StatefulSet, IPAMClaim or load balancer keeps.',
  free: 'Addresses of the range that can still be given.',
};

/** `attachment` is the first that has the range. It tells apart two ranges that differ only in what they exclude. */
export function addRangeGauges(
  gauges: LeaderGauges,
  { attachments, podAddresses, allocations }: ControllerCaches,
): void {
  const poolAddresses = (): Address[] =>
    allocations.values().flatMap(({ ours, address }) => (ours ? address : []));
  for (const state of ['used', 'reserved', 'free'] as const)
    gauges.add(`range_addresses_${state}`, HELP[state], ['range', 'network_name', 'attachment'], () =>
      rangeUsage(attachments.values(), podAddresses.values(), poolAddresses()).map((usage) => [
        {
          range: formatRange(usage.range),
          network_name: usage.range.networkName,
          attachment: usage.attachments[0],
        },
        Number(usage[state]),
      ]),
    );
}
