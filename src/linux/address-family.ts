import { type Address, ADDRESS_BYTES, type Family } from '../model/net/address';
import { MalformedMessage } from './netlink/reader';

/** AF_INET and AF_INET6, which netfilter's NFPROTO_IPV4 and NFPROTO_IPV6 equal. */
export const FAMILY_NUMBER = { IPv4: 2, IPv6: 10 } as const;

export function familyNumbered(number: number | undefined): Family | undefined {
  if (number === FAMILY_NUMBER.IPv4) return 'IPv4';
  return number === FAMILY_NUMBER.IPv6 ? 'IPv6' : undefined;
}

/** An attribute's hex as an address of its message's family, which has room for `prefixLength`. */
export function addressOfFamily(family: Family, hex: string, prefixLength = 0): Address {
  const bytes = ADDRESS_BYTES[family];
  if (hex.length === bytes * 2 && prefixLength <= bytes * 8) return hex as Address;
  throw new MalformedMessage(`an address or prefix that is not ${family}`);
}
