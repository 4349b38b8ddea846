import {
  type Address,
  FAMILIES,
  familyOf,
  formatAddress,
  formatPrefix,
  type Prefix,
} from '../../model/net/address';
import { isAtLeast } from '../../model/npwg/cni-versions';
import type { IpamConfig } from '../../model/npwg/ipam-config';
import type { JsonObject } from '../../model/typed-json';

export interface GivenAddress {
  readonly prefix: Prefix;
  readonly gateway?: Address;
}

/** An IPAM plugin's result, in the form of the caller's version. */
export function ipamResult(
  cniVersion: string,
  given: readonly GivenAddress[],
  { routes, dns }: IpamConfig,
): JsonObject {
  const ips = given.map(({ prefix, gateway }) => ({
    version: isAtLeast(cniVersion, '1.0.0') ? undefined : familyOf(prefix.address).slice(-1),
    address: formatPrefix(prefix),
    gateway: gateway && formatAddress(gateway),
  }));
  if (isAtLeast(cniVersion, '0.3.0')) return { cniVersion, ips, routes, dns };
  const [ip4, ip6] = FAMILIES.map((family) => {
    const isOfFamily = (text: unknown): boolean => String(text).includes(':') === (family === 'IPv6');
    const ip = ips.find(({ address }) => isOfFamily(address));
    return ip && { ip: ip.address, gateway: ip.gateway, routes: routes.filter(({ dst }) => isOfFamily(dst)) };
  });
  return { cniVersion, ip4, ip6, dns };
}
