import { formatAddress, type Address } from '../model/net/address';
import type { JsonObject } from '../model/typed-json';
import type { ReportedLink } from './cni-result';

/** One entry of `network-status`, as the NPWG spec defines it. Keys without a value are left out. */
export function statusEntry(
  name: string,
  ifname: string,
  link: ReportedLink,
  { isPrimary, deviceInfo }: { readonly isPrimary?: true; readonly deviceInfo?: JsonObject },
): JsonObject {
  return {
    name,
    interface: ifname,
    ips: texts(link.addresses),
    mac: link.mac,
    mtu: link.mtu,
    default: isPrimary,
    dns: link.dns,
    'device-info': deviceInfo,
    gateway: texts(link.defaultGateways),
  };
}

function texts(addresses: readonly Address[]): string[] | undefined {
  return addresses.length === 0 ? undefined : addresses.map(formatAddress);
}
