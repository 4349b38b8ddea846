/** Why Byway's IPAM gives a pod no address, and whether it has recorded those that the pod has. */
import type { PodAddressInfo } from '../../../diagnosis/objects/pod-address';
import { rangeUsage } from '../../../diagnosis/range-usage';
import { describeHolder, describeReservation, reservationKeyOf } from '../../../model/api/pod-address';
import { reservationOf } from '../../../model/api/reservation';
import { formatAddress, parsePrefixes } from '../../../model/net/address';
import type { AttachmentName } from '../../../model/npwg/attachment-name';
import { givesAddress, type PodRange } from '../../../model/npwg/ipam-config';
import { parseNetworksAnnotation } from '../../../model/npwg/networks-annotation';
import type { Problem } from '../../../model/problem';
import { check, error, unchecked, warning, withSeverity, type CheckResult } from '../../check';
import { agentOn, agentProblems } from '../../cluster/daemons';
import {
  ipamPluginMissing,
  isHolder,
  NO_POD_ADDRESSES,
  podAddressCrdMissing,
  rangeFull,
} from '../../cluster/pod-addresses';
import { some } from '../../output/words';
import type { PodContext } from './gather';

/** For a pod without a sandbox that asks for the attachment. */
export function whyNoAddress(context: PodContext, name: AttachmentName): Problem[] {
  const { pod, facts, reserving, podAddresses = [], poolAddresses = [] } = context;
  const attachment = facts.attachmentFacts?.get(name);
  if (!attachment || attachment.ipam.podRanges.length === 0) return [];
  if (context.lacksPodAddressCrd) return [podAddressCrdMissing([name])];
  const agent =
    facts.daemons && pod.nodeName !== undefined ? agentOn(facts.daemons, pod.nodeName) : undefined;
  if (agent?.lacksBinary) return [withSeverity('error', ipamPluginMissing([name], [agent.node]))];

  const requests = parseNetworksAnnotation(reserving.networks, pod.namespace).filter(
    (request) => request.attachment === name,
  );
  const keys = requests
    .flatMap((request) => reservationOf(reserving, request.interface) ?? [])
    .map(reservationKeyOf);
  const isOwn = ({ holders, reservedFor }: PodAddressInfo): boolean =>
    holders.some((holder) => isHolder(holder, pod)) ||
    (reservedFor !== undefined && keys.includes(reservationKeyOf(reservedFor)));
  const others = podAddresses.filter((record) => !isOwn(record));
  const asked = parsePrefixes(requests.flatMap(({ ips = [] }) => ips)).map(({ address }) => address);
  const taken = asked.flatMap((address) => {
    const record = others.find(
      (each) => each.networkName === attachment.ipam.networkName && each.address === address,
    );
    if (record) return { address, owner: describeOwner(record) };
    return poolAddresses.includes(address) ? { address, owner: "a load balancer's" } : [];
  });
  const problems = [
    ...taken.map(({ address, owner }) =>
      error(
        'AddressTaken',
        `The pod asks for ${formatAddress(address)}, which is ${owner}`,
        'Ask for another in "ips" and recreate the pod, or delete what has the address',
      ),
    ),
    ...rangeUsage([attachment], others, poolAddresses)
      .filter(({ free }) => free === 0n)
      .map((usage) => withSeverity('error', rangeFull(usage))),
  ];
  if (problems.length > 0 || (agent?.state !== 'Down' && agent?.state !== 'Absent')) return problems;
  const cause = `No agent runs on ${agent.node}, and only an agent can give the pod an address on ${name}`;
  return agentProblems(agent).map((problem) => ({ ...problem, cause }));
}

/** No step for a pod that neither has nor waits for an address of Byway's ranges. */
export function checkIpam(context: PodContext): CheckResult[] {
  const { pod, facts, podAddresses } = context;
  const rangesOf = (name = ''): readonly PodRange[] => facts.attachmentFacts?.get(name)?.ipam.podRanges ?? [];
  const given = pod.interfaces.flatMap(({ attachment, addresses }) =>
    addresses.flatMap((address) => {
      const range = rangesOf(attachment).find((each) => givesAddress(each, address));
      return range ? { address, networkName: range.networkName } : [];
    }),
  );
  if (!podAddresses) {
    const isConcerned = given.length > 0 || pod.requested.some((name) => rangesOf(name).length > 0);
    const what = pod.running ? 'whether its addresses are recorded to it' : 'whether a range is full';
    return isConcerned ? [check('IPAM', undefined, unchecked(what, NO_POD_ADDRESSES))] : [];
  }
  if (given.length === 0) return [];
  const results = given.map(({ address, networkName }) => {
    const record = podAddresses.find((each) => each.address === address && each.networkName === networkName);
    if (record?.holders.some((holder) => isHolder(holder, pod))) return record;
    return notRecorded(context, formatAddress(address), record);
  });
  const problems = results.filter((each) => 'reason' in each);
  const records = results.filter((each) => 'holders' in each);
  if (problems.length > 0)
    return [check('IPAM', `${records.length} of ${given.length} recorded to it`, ...problems)];
  const kept = new Set(
    records.flatMap(({ reservedFor }) => (reservedFor ? describeReservation(reservedFor) : [])),
  );
  const addresses = some(records.map(({ address }) => formatAddress(address)));
  const summary = `${addresses} ${records.length === 1 ? 'is' : 'are'} recorded to it`;
  return [check('IPAM', kept.size > 0 ? `${summary}, and reserved for ${some([...kept])}` : summary)];
}

function notRecorded({ pod }: PodContext, address: string, record: PodAddressInfo | undefined): Problem {
  // A terminating pod's sandbox may be gone, and its address rightly another's.
  const severity = record && !pod.terminating ? error : warning;
  return severity(
    'AddressNotRecorded',
    record
      ? `The pod has ${address}, which is ${describeOwner(record)}`
      : `No PodAddress records ${address}, so another pod may be given it`,
    record ? 'Recreate the pod' : "If it lasts, read the controller's log, or recreate the pod",
  );
}

function describeOwner({ name, holders, reservedFor }: PodAddressInfo): string {
  if (holders.length > 0) return `held by ${holders.map(describeHolder).join(' and ')}`;
  return reservedFor ? `reserved for ${describeReservation(reservedFor)}` : `taken by the PodAddress ${name}`;
}
