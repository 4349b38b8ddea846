import ipaddr from 'ipaddr.js';

export type Family = 'IPv4' | 'IPv6';
export const FAMILIES: readonly Family[] = ['IPv4', 'IPv6'];
export const ADDRESS_BYTES = { IPv4: 4, IPv6: 16 } as const;

/**
 * An IP address as the lower-case hex of its bytes. One address has one spelling, so `===` and `<`
 * compare addresses, and the kernel's form is one native call away.
 */
export type Address = string & { readonly brand: 'Address' };

export interface Prefix {
  readonly address: Address;
  readonly length: number;
}

export function isAddress(value: unknown): value is Address {
  return typeof value === 'string' && /^(?:[0-9a-f]{8}|[0-9a-f]{32})$/.test(value);
}

/** Reads what Kubernetes and CNI accept: no zone, no octal, no short forms such as `10.1`. */
export function parseAddress(text: string): Address | undefined {
  if (!text.includes(':')) return parseDotted(text);
  // ipaddr.js takes octal and hex in a dotted tail, and mistakes `::1.2.3.4` for `::ffff:1.2.3.4`.
  const tailStart = text.lastIndexOf(':') + 1;
  const tail = parseAddress(text.slice(tailStart));
  const groups =
    tail === undefined ? text : `${text.slice(0, tailStart)}${tail.slice(0, 4)}:${tail.slice(4)}`;
  const valid = /^[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,8}$/i.test(groups) && ipaddr.IPv6.isValid(groups);
  return valid ? (Buffer.from(ipaddr.process(groups).toByteArray()).toString('hex') as Address) : undefined;
}

/** By hand, as ipaddr.js tries four forms three times over, which would be most of the cost of reading a slice. */
function parseDotted(text: string): Address | undefined {
  const parts = text.split('.');
  if (parts.length !== ADDRESS_BYTES.IPv4) return undefined;
  let hex = '';
  for (const part of parts) {
    const octet = Number(part) & 0xff;
    if (String(octet) !== part) return undefined;
    hex += (0x100 + octet).toString(16).slice(1);
  }
  return hex as Address;
}

/** Leaves out what is no address. */
export function parseAddresses(texts: readonly string[] = []): Address[] {
  return texts.flatMap((text) => parseAddress(text) ?? []);
}

/** Reads `address/length`, or a bare address as a host prefix. Host bits are kept. */
export function parsePrefix(text: string): Prefix | undefined {
  const match = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text);
  const address = parseAddress(match?.[1] ?? '');
  if (address === undefined) return undefined;
  const bits = bitsIn(address);
  const length = Number(match?.[2] ?? bits);
  return length <= bits ? { address, length } : undefined;
}

/** Leaves out what is no prefix. */
export function parsePrefixes(texts: readonly string[] = []): Prefix[] {
  return texts.flatMap((text) => parsePrefix(text) ?? []);
}

export function familyOf(address: Address): Family {
  return address.length === ADDRESS_BYTES.IPv4 * 2 ? 'IPv4' : 'IPv6';
}

/** The first of that family. */
export function ofFamily(addresses: readonly Address[], family: Family): Address | undefined {
  return addresses.find((address) => familyOf(address) === family);
}

/** The canonical text: dotted decimal, or RFC 5952. */
export function formatAddress(address: Address): string {
  const bytes = [...Buffer.from(address, 'hex')];
  return familyOf(address) === 'IPv4' ? bytes.join('.') : new ipaddr.IPv6(bytes).toRFC5952String();
}

export function formatPrefix(prefix: Prefix): string {
  return `${formatAddress(prefix.address)}/${prefix.length}`;
}

/** The prefix with its host bits cleared. */
export function networkOf({ address, length }: Prefix): Prefix {
  const hostBits = BigInt(bitsIn(address) - length);
  const network = (BigInt(`0x${address}`) >> hostBits) << hostBits;
  return { address: network.toString(16).padStart(address.length, '0') as Address, length };
}

export function prefixContains(prefix: Prefix, address: Address): boolean {
  if (prefix.address.length !== address.length) return false;
  const hostBits = BigInt(bitsIn(address) - prefix.length);
  return BigInt(`0x${prefix.address}`) >> hostBits === BigInt(`0x${address}`) >> hostBits;
}

/** The prefix that holds this address alone. */
export function hostPrefix(address: Address): Prefix {
  return { address, length: bitsIn(address) };
}

function bitsIn(address: Address): number {
  return address.length * 4;
}
