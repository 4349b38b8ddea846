/** What an administrator's objects set aside on a network. */
import type { ClassSpec, PoolSpec } from '../../model/api/balancer-specs';
import { type Address, familyOf, hostPrefix, parsePrefixes, type Prefix } from '../../model/net/address';
import { type AddressRange, contains, rangeOf } from '../../model/net/address-range';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { AttachmentLookup } from '../duplicate-addresses';
import type { AttachmentInfo } from '../objects/attachment';

export interface NetworkObjects extends AttachmentLookup {
  attachments(): Iterable<readonly [string, AttachmentInfo]>;
  pools(): readonly { readonly spec: PoolSpec }[];
  classes(): readonly { readonly spec: ClassSpec }[];
  serviceCIDRs(): readonly Prefix[];
}

export type ReservedUse = 'router' | 'balancer' | 'cluster-ip' | 'range';

export interface ReservedAddresses {
  /** Those in which Byway's IPAM records the network's addresses. */
  readonly networkNames: readonly string[];
  useOf(address: Address): ReservedUse | undefined;
  /** Whether an IPAM whose ranges the config doesn't show, such as `dhcp`, may give it to a pod. */
  mayBeGiven(address: Address): boolean;
}

/** Two attachments that name one link of the nodes reach each other's pods, whether or not a PodNetwork joins them. */
export function neighboursOf(
  attachment: AttachmentName,
  cluster: AttachmentLookup,
): (other: string) => boolean {
  const [network, link] = [cluster.networkOf(attachment), cluster.attachment(attachment)?.sharedLink];
  return (other) =>
    network === cluster.networkOf(other as AttachmentName) ||
    (link !== undefined && link === cluster.attachment(other as AttachmentName)?.sharedLink);
}

export function reservedOn(attachment: AttachmentName, objects: NetworkObjects): ReservedAddresses {
  const isNear = neighboursOf(attachment, objects);
  const ipams = [...objects.attachments()].flatMap(([name, { ipam }]) => (isNear(name) ? ipam : []));
  const gateways = objects.classes().flatMap(({ spec }) => (isNear(spec.network) ? spec.gateway : []));
  const pools = objects
    .pools()
    .flatMap(({ spec }) => (isNear(spec.network) ? parsePrefixes(spec.cidrs) : []));
  const single = (address: Address): AddressRange => rangeOf(hostPrefix(address));
  const singles = (texts?: readonly string[]): AddressRange[] =>
    parsePrefixes(texts).map(({ address }) => single(address));
  const uses: [ReservedUse, AddressRange[]][] = [
    ['router', ipams.flatMap((ipam) => ipam.gateways.map(single))],
    ['router', gateways.flatMap(({ router }) => singles(router?.split(/, ?/)))],
    ['balancer', [...pools.map(rangeOf), ...gateways.flatMap(({ addresses }) => singles(addresses))]],
    ['cluster-ip', objects.serviceCIDRs().map(rangeOf)],
    ['range', ipams.flatMap(({ ranges }) => ranges)],
  ];
  return {
    networkNames: [...new Set(ipams.flatMap(({ networkName }) => networkName ?? []))],
    useOf: (address) => uses.find(([, ranges]) => ranges.some((range) => contains(range, address)))?.[0],
    mayBeGiven: (address) => ipams.some(({ unknownRanges }) => unknownRanges?.includes(familyOf(address))),
  };
}
