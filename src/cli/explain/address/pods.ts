/** Which pods have an address, by PodAddresses and by their own annotations. */
import type { PodAddressInfo } from '../../../diagnosis/objects/pod-address';
import { keyOf } from '../../../kube/objects';
import { describeHolder, describeReservation } from '../../../model/api/pod-address';
import type { Address } from '../../../model/net/address';
import { contains } from '../../../model/net/address-range';
import { balancerOfGateway } from '../../../model/npwg/attachment-access';
import { givesAddress, IPAM_TYPE } from '../../../model/npwg/ipam-config';
import { isHolder } from '../../cluster/pod-addresses';
import type { PodFacts } from '../../cluster/pods';
import type { AddressFinding } from './finding';
import type { AddressContext } from './gather';
import { rangesGiving } from './ranges';

export function recordedFinding({ facts }: AddressContext, record: PodAddressInfo): AddressFinding {
  const { name, holders, reservedFor, networkName } = record;
  const details = {
    holders,
    reservedFor,
    ...rangesGiving(facts, record),
    networkName: networkName || undefined,
    podAddress: name,
  };
  if (holders.length > 0)
    return { kind: 'held', summary: `Held by ${holders.map(describeHolder).join(' and ')}`, ...details };
  const summary = reservedFor
    ? `Reserved for ${describeReservation(reservedFor)}, and held by no pod`
    : 'Taken by a PodAddress that names no holder';
  return { kind: 'reserved', summary, ...details };
}

/** Pods that have the address, and that `records` don't name for that interface. */
export function podFindings(context: AddressContext, records: readonly PodAddressInfo[]): AddressFinding[] {
  const { address, facts } = context;
  const holders = records.flatMap((record) => record.holders);
  return [...facts.pods.values()].flat().flatMap((pod) =>
    linksWith(pod, address)
      .filter(
        (link) =>
          !holders.some(
            (each) => isHolder(each, pod) && each.interface === (link.interface ?? each.interface),
          ),
      )
      .map((link): AddressFinding => ({
        kind: 'pod',
        summary: `Used by pod ${keyOf(pod)}, ${originOf(context, link)}`,
        pod: keyOf(pod),
        interface: link.interface,
        node: pod.nodeName,
        attachments: link.attachment === undefined ? undefined : [link.attachment],
      })),
  );
}

export function guestFindings({ address, facts }: AddressContext): AddressFinding[] {
  return [...new Set(facts.backends?.values())].flatMap(({ guest, links, ...pod }) =>
    links.flatMap(({ attachment, addresses, refused = [] }): AddressFinding[] => {
      if (guest === undefined) return [];
      const who = `virtual machine ${pod.namespace}/${guest}`;
      const place = { pod: keyOf(pod), node: pod.nodeName, attachments: [attachment] };
      if (addresses.includes(address)) return [{ kind: 'guest', summary: `Used by ${who}`, ...place }];
      const isRefused = refused.some((each) => each.address === address);
      return isRefused ? [{ kind: 'refused', summary: `Reported by ${who}, and refused`, ...place }] : [];
    }),
  );
}

interface LinkWithAddress {
  /** Absent: the primary network. */
  readonly attachment?: string;
  readonly interface?: string;
  readonly isUnlisted?: true;
}

function linksWith(pod: PodFacts, address: Address): LinkWithAddress[] {
  if (pod.hostNetwork) return [];
  const listed = pod.interfaces.filter(({ addresses }) => addresses.includes(address));
  if (listed.length > 0) return listed;
  if (pod.primaryAddresses.includes(address)) return [{}];
  // A gateway's link has its balancer's addresses.
  if (balancerOfGateway(pod) !== undefined) return [];
  return (pod.report?.links ?? [])
    .filter(({ addresses }) => addresses.includes(address))
    .map((link) => ({ ...link, isUnlisted: true }));
}

function originOf({ address, facts, podAddresses }: AddressContext, link: LinkWithAddress): string {
  if (link.attachment === undefined) return 'on the primary network';
  if (link.isUnlisted) return "whose link has it although its network-status doesn't";
  const { ranges = [], podRanges = [] } = facts.attachmentFacts?.get(link.attachment)?.ipam ?? {};
  if (podRanges.some((range) => givesAddress(range, address)))
    return podAddresses ? 'and not recorded to it in a PodAddress' : 'by its network-status';
  const plugin = ranges.find((range) => contains(range, address))?.plugin;
  if (plugin === undefined) return 'by its network-status';
  return plugin === IPAM_TYPE ? 'from "addresses" in its config' : `from the IPAM plugin ${plugin}`;
}
