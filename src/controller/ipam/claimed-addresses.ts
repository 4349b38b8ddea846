/** What an IPAMClaim's status lists before any pod has asked for it, as after a restore from backup. Pure. */
import type { AttachmentInfo } from '../../diagnosis/objects/attachment';
import { type IpamClaim, keyOf } from '../../kube/objects';
import type { NamedAddress } from '../../model/api/pod-address';
import { type Address, parsePrefixes } from '../../model/net/address';
import { mayAttach } from '../../model/npwg/attachment-access';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { givesAddress, isInRange } from '../../model/npwg/ipam-config';

export interface IpamClaimInfo {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  /** The `name` in the attachment's config. */
  readonly network?: string;
  readonly ips: readonly string[];
}

export function trimIpamClaim({
  metadata: { namespace, name, uid },
  spec,
  status,
}: IpamClaim): IpamClaimInfo {
  return { namespace, name, uid, network: spec?.network, ips: status?.ips ?? [] };
}

export function addressesOfClaim({ ips }: IpamClaimInfo): Address[] {
  return parsePrefixes(ips).map(({ address }) => address);
}

/** No more than its pod could ask for: one address in each range of one attachment that is open to its namespace. */
export function unreservedAddresses(
  claim: IpamClaimInfo,
  reserved: readonly NamedAddress[],
  attachments: Iterable<AttachmentInfo>,
  globalNamespaces: readonly string[] | undefined,
): (NamedAddress & { readonly prefixLength: number })[] {
  const addresses = addressesOfClaim(claim);
  const isOpen = (each: AttachmentInfo): boolean =>
    !globalNamespaces || mayAttach(claim, keyOf(each) as AttachmentName, each, globalNamespaces);
  const possible = [...attachments]
    .filter((each) => each.cniName === claim.network && isOpen(each))
    .filter(({ ipam }) =>
      ipam.podRanges.some((range) => addresses.some((each) => givesAddress(range, each))),
    );
  const attachment = possible.find(({ namespace }) => namespace === claim.namespace) ?? possible[0];
  return (attachment?.ipam.podRanges ?? []).flatMap((range) => {
    const address = addresses.find((each) => givesAddress(range, each));
    if (!address || reserved.some((each) => isInRange(range, each))) return [];
    return { networkName: range.networkName, address, prefixLength: range.subnet.length };
  });
}
