import {
  familyOf,
  ofFamily,
  parseAddress,
  parsePrefix,
  type Address,
  type Family,
} from '../model/net/address';
import { isJsonObject, isList, objectsIn, type JsonObject } from '../model/typed-json';
import { isAtLeast } from '../model/npwg/cni-versions';

/** What a plugin's result, of any version, says about one of the pod's interfaces. */
export interface ReportedLink {
  readonly addresses: readonly Address[];
  /** IPAM's gateways for those addresses. */
  readonly gateways: readonly Address[];
  /** The next hops of the result's default routes. */
  readonly defaultGateways: readonly Address[];
  readonly mac?: string;
  readonly mtu?: number;
  readonly dns: JsonObject;
}

export function reportedLink(anyResult: JsonObject, ifname: string): ReportedLink {
  const result = withAddressList(anyResult);
  const interfaces = isList(result.interfaces) ? result.interfaces : [];
  const inPod = objectsIn(interfaces).filter((link) => Boolean(link.sandbox));
  // Some plugins leave out `sandbox`, and some name the link themselves.
  const named = (link: JsonObject): boolean => link.name === ifname;
  const link = inPod.find(named) ?? inPod[0] ?? objectsIn(interfaces).find(named);
  const ips = objectsIn(result.ips).filter((ip) => {
    const owner = typeof ip.interface === 'number' ? interfaces[ip.interface] : undefined;
    return owner === undefined || owner === link || link === undefined;
  });
  const gateways = ips.flatMap((ip) => parseAddress(textIn(ip.gateway)) ?? []);
  const defaultGateways = objectsIn(result.routes).flatMap((route) => {
    const family = defaultRouteFamily(route);
    if (family === undefined) return [];
    return parseAddress(textIn(route.gw)) ?? ofFamily(gateways, family) ?? [];
  });
  return {
    addresses: ips.flatMap((ip) => parsePrefix(textIn(ip.address))?.address ?? []),
    gateways,
    defaultGateways,
    mac: typeof link?.mac === 'string' && link.mac !== '' ? link.mac.toLowerCase() : undefined,
    mtu: typeof link?.mtu === 'number' && Number.isInteger(link.mtu) && link.mtu > 0 ? link.mtu : undefined,
    dns: isJsonObject(result.dns) ? result.dns : {},
  };
}

/** A result in the version that the next plugin of a chain expects. */
export function convertResult(result: JsonObject, cniVersion: string): JsonObject {
  if (result.cniVersion === cniVersion) return result;
  // Before 0.3.0 plugins weren't chained, so nobody reads that form.
  if (!isAtLeast(cniVersion, '0.3.0')) return result;
  const listed = withAddressList(result);
  const ips = objectsIn(listed.ips).map((ip) => {
    const version = textIn(ip.address).includes(':') ? '6' : '4';
    return { ...ip, version: isAtLeast(cniVersion, '1.0.0') ? undefined : version };
  });
  return { ...listed, cniVersion, ips };
}

export function withoutDefaultRoutes(result: JsonObject, families: readonly Family[]): JsonObject {
  if (!isList(result.routes) || families.length === 0) return result;
  const kept = (route: JsonObject): boolean => !families.some((one) => one === defaultRouteFamily(route));
  return { ...result, routes: objectsIn(result.routes).filter(kept) };
}

/** Before 0.3.0 a result had one `ip4` and one `ip6`, each with its routes. */
function withAddressList(result: JsonObject): JsonObject {
  const { ip4, ip6, ...rest } = result;
  const old = objectsIn([ip4, ip6]);
  if (old.length === 0) return result;
  const ips = old.map(({ ip, gateway }) => ({ address: ip, gateway }));
  return { ...rest, ips, routes: old.flatMap((ip) => objectsIn(ip.routes)) };
}

function defaultRouteFamily(route: JsonObject): Family | undefined {
  const destination = parsePrefix(textIn(route.dst));
  const inMainTable = route.table === undefined || route.table === 0 || route.table === 254;
  return destination?.length === 0 && inMainTable ? familyOf(destination.address) : undefined;
}

function textIn(value: unknown): string {
  return typeof value === 'string' ? value : '';
}
