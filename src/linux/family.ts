import type { Family } from '../model/address';

/** AF_INET and AF_INET6, which netfilter's NFPROTO_IPV4 and NFPROTO_IPV6 equal. */
export const FAMILY_NUMBER = { IPv4: 2, IPv6: 10 } as const;

export function familyNumbered(number: number | undefined): Family | undefined {
  if (number === FAMILY_NUMBER.IPv4) return 'IPv4';
  return number === FAMILY_NUMBER.IPv6 ? 'IPv6' : undefined;
}
