import type { Node } from '../../kube/objects';
import { type Address, parseAddresses } from '../../model/net/address';

export function nodeAddressesOf({ status }: Node): Address[] {
  return parseAddresses(status?.addresses?.map(({ address }) => address));
}
