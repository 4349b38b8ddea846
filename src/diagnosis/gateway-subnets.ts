import type { BalancerStatus } from '../model/api/balancer';
import { type Address, familyOf, parsePrefixes, prefixContains } from '../model/net/address';
import type { AttachmentInfo } from './objects/attachment';

export type AttachmentsByName = { get(name: string): AttachmentInfo | undefined } | undefined;

/** Gives a test of whether a balancer's gateways reach an address without a router: `undefined` if no object shows it. */
export function onLinkTest(
  { network = '', members = [] }: BalancerStatus,
  attachments: AttachmentsByName,
): (address: Address) => boolean | undefined {
  const subnets = [
    ...(attachments?.get(network)?.ipam.onLink ?? []),
    ...members.flatMap(({ staticAddresses }) => parsePrefixes(staticAddresses)),
  ];
  return (address) =>
    subnets.some((subnet) => familyOf(subnet.address) === familyOf(address))
      ? subnets.some((subnet) => prefixContains(subnet, address))
      : undefined;
}
