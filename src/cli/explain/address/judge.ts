import { formatAddress } from '../../../model/net/address';
import type { Problem } from '../../../model/problem';
import { duplicatesOf } from '../../cluster/addresses';
import { strandedAddresses } from '../../cluster/pod-addresses';
import type { AddressFinding } from './finding';
import type { AddressContext } from './gather';
import { guestFindings, podFindings, recordedFinding } from './pods';
import { configFindings } from './ranges';
import { serviceFindings } from './services';

export interface AddressExplanation {
  readonly address: string;
  /** No two pods have it on one network. */
  readonly works: boolean;
  /** Whoever has it comes first. */
  readonly findings: readonly AddressFinding[];
  readonly problems: readonly Problem[];
  readonly unchecked: readonly string[];
}

export function explainAddress(context: AddressContext): AddressExplanation {
  const { address, networkName, podAddresses = [], facts } = context;
  const records = podAddresses.filter((each) => each.address === address);
  const others = [...podFindings(context, records), ...guestFindings(context), ...serviceFindings(context)];
  const recorded = records.map((record) => recordedFinding(context, record));
  const owners = [...recorded, ...others.filter(({ kind }) => kind !== 'pool' && kind !== 'refused')];
  // A PodAddress's name asks about one `network_name`.
  const isAskedFor = (finding: AddressFinding): boolean =>
    networkName === undefined || (finding.networkName ?? '') === networkName;
  const duplicates = [...facts.pods.values()]
    .flat()
    .flatMap((pod) => duplicatesOf(facts, pod))
    .filter((use) => use.address === address);
  return {
    address: formatAddress(address),
    works: duplicates.length === 0,
    findings: [
      ...recorded.filter(isAskedFor),
      ...others,
      ...configFindings(context, owners).filter(isAskedFor),
    ],
    problems: [
      ...new Map(
        duplicates.map(({ attachment, problem }) => [facts.networks.keyOf(attachment), problem]),
      ).values(),
      ...strandedAddresses(facts, records),
    ],
    unchecked: uncheckedIn(context),
  };
}

function uncheckedIn({ podAddresses, servicesOnlyFrom, facts }: AddressContext): string[] {
  const seen = {
    PodAddresses: podAddresses,
    "other namespaces' pods": facts.podsOnlyFrom === undefined,
    "other namespaces' Services": servicesOnlyFrom === undefined,
    "other namespaces' attachments": facts.attachmentsFrom === 'all',
    AddressPools: facts.pools,
    LoadBalancers: facts.balancers,
  };
  const hidden = Object.entries(seen).flatMap(([name, part]) => (part ? [] : name));
  return [
    ...(hidden.length > 0 ? [`${hidden.join(', ')}, as you may not list them`] : []),
    'nodes, and machines outside the cluster',
  ];
}
