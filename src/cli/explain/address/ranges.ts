/** What the attachments' configs say of an address. */
import type { AttachmentInfo } from '../../../diagnosis/objects/attachment';
import type { NamedAddress } from '../../../model/api/pod-address';
import { type Address, prefixContains } from '../../../model/net/address';
import { contains } from '../../../model/net/address-range';
import {
  formatRange,
  givesAddress,
  IPAM_TYPE,
  isInRange,
  type PodRange,
} from '../../../model/npwg/ipam-config';
import type { ClusterFacts } from '../../cluster/facts';
import type { AddressFinding } from './finding';
import type { AddressContext } from './gather';

export function rangesGiving(
  { attachmentFacts }: ClusterFacts,
  named: NamedAddress,
): { ranges: string[]; attachments: string[] } {
  const found = [...(attachmentFacts ?? [])].flatMap(([name, { ipam }]) =>
    ipam.podRanges
      .filter((range) => isInRange(range, named))
      .map((range) => ({ name, range: formatRange(range) })),
  );
  return {
    ranges: [...new Set(found.map(({ range }) => range))],
    attachments: [...new Set(found.map(({ name }) => name))],
  };
}

/** For the attachments on whose network none of `owners` has the address. A load balancer's is free in no range. */
export function configFindings(context: AddressContext, owners: readonly AddressFinding[]): AddressFinding[] {
  const { address, facts } = context;
  const taken = new Set(owners.flatMap(({ attachments = [] }) => attachments));
  // An address that is in use on one attachment is so on all that share its `network_name`.
  const takenNames = new Set(
    [...taken].flatMap((name) => givingRange(facts.attachmentFacts?.get(name), address)?.networkName ?? []),
  );
  const merged = new Map<string, AddressFinding & { attachments: string[] }>();
  for (const [name, attachment] of facts.attachmentFacts ?? []) {
    const finding = configFinding(context, attachment);
    if (!finding || (finding.kind === 'free' && owners.some(({ kind }) => kind === 'balancer'))) continue;
    const isGiven = finding.kind === 'free' || finding.kind === 'in-range';
    const networkName = givingRange(attachment, address)?.networkName;
    if (isGiven && (taken.has(name) || (networkName !== undefined && takenNames.has(networkName)))) continue;
    const key = JSON.stringify(finding);
    const entry = merged.get(key) ?? { ...finding, attachments: [] };
    merged.set(key, entry);
    entry.attachments.push(name);
  }
  return [...merged.values()];
}

function givingRange(attachment: AttachmentInfo | undefined, address: Address): PodRange | undefined {
  return attachment?.ipam.podRanges.find((range) => givesAddress(range, address));
}

function configFinding(
  { address, podAddresses }: AddressContext,
  attachment: AttachmentInfo,
): AddressFinding | undefined {
  const { podRanges, ranges, gateways } = attachment.ipam;
  const giving = givingRange(attachment, address);
  const range = giving ?? podRanges.find(({ subnet }) => prefixContains(subnet, address));
  const place = range && { ranges: [formatRange(range)], networkName: range.networkName || undefined };
  if (giving && podAddresses) return { kind: 'free', summary: "Free in a range of Byway's IPAM", ...place };
  if (giving) return { kind: 'in-range', summary: "In a range of Byway's IPAM, and perhaps held", ...place };
  if (gateways.includes(address))
    return { kind: 'router', summary: "The network's gateway, which no pod is given", ...place };
  const plugin = ranges.find((each) => contains(each, address))?.plugin;
  if (plugin === IPAM_TYPE || plugin === 'static')
    return { kind: 'in-range', summary: 'In "addresses" of a config, which gives it to each of its pods' };
  if (plugin !== undefined)
    return {
      kind: 'in-range',
      summary: `In a range of the IPAM plugin ${plugin}, whose records Byway doesn't read`,
    };
  return place && { kind: 'excluded', summary: 'Excluded: in the subnet, but not given to pods', ...place };
}
