import {
  familyOf,
  formatAddress,
  formatPrefix,
  parsePrefix,
  type Address,
  type Prefix,
} from '../net/address';
import { quote } from '../problem';
import {
  numberField,
  objectField,
  objectsField,
  stringField,
  stringsField,
  type JsonObject,
} from '../typed-json';

/** What a pod may ask of one attachment, each value in its one canonical spelling. */
export interface NetworkOptions {
  /** With a prefix length where the pod gave one. */
  readonly ips?: readonly string[];
  readonly mac?: string;
  readonly infinibandGUID?: string;
  readonly portMappings?: readonly JsonObject[];
  readonly bandwidth?: JsonObject;
  readonly cniArgs?: JsonObject;
  /** At most one gateway of each family. Empty: the gateways that the attachment reports. */
  readonly defaultRoute?: readonly Address[];
  readonly deviceID?: string;
  /** The name of an IPAMClaim in the pod's namespace. */
  readonly ipamClaim?: string;
}

export const OPTION_KEYS = [
  ...['ips', 'mac', 'infiniband-guid', 'portMappings', 'bandwidth', 'cni-args', 'default-route', 'deviceID'],
  'ipam-claim-reference',
];
export const PORT_MAPPING_KEYS = ['hostPort', 'containerPort', 'protocol', 'hostIP'];
export const BANDWIDTH_KEYS = ['ingressRate', 'ingressBurst', 'egressRate', 'egressBurst'];

export function parseNetworkOptions(entry: JsonObject): NetworkOptions {
  const ips = stringsField(entry, 'ips')?.map(canonicalIp);
  const portMappings = objectsField(entry, 'portMappings')?.map(parsePortMapping);
  const bandwidth = objectField(entry, 'bandwidth');
  const gateways = stringsField(entry, 'default-route');
  return {
    ips: ips?.length ? ips : undefined,
    mac: hardwareAddress(entry, 'mac', [6, 8, 20]),
    infinibandGUID: hardwareAddress(entry, 'infiniband-guid', [8]),
    portMappings: portMappings?.length ? portMappings : undefined,
    bandwidth: bandwidth && parseBandwidth(bandwidth),
    cniArgs: objectField(entry, 'cni-args'),
    defaultRoute: gateways && parseGateways(gateways),
    deviceID: trimmedField(entry, 'deviceID'),
    ipamClaim: trimmedField(entry, 'ipam-claim-reference'),
  };
}

/** A string without the spaces around it, and absent if that leaves nothing. */
export function trimmedField(entry: JsonObject, name: string): string | undefined {
  const text = stringField(entry, name)?.trim();
  return text === '' ? undefined : text;
}

function prefixIn(key: string, text: string): Prefix {
  const prefix = parsePrefix(text.trim());
  if (prefix === undefined) throw new Error(`${quote(text)} in "${key}" is not an IP address`);
  return prefix;
}

function canonicalIp(text: string): string {
  const prefix = prefixIn('ips', text);
  return text.includes('/') ? formatPrefix(prefix) : formatAddress(prefix.address);
}

function parseGateways(texts: readonly string[]): Address[] {
  const gateways = [...new Set(texts.map((text) => prefixIn('default-route', text).address))];
  if (new Set(gateways.map(familyOf)).size < gateways.length) {
    throw new Error('"default-route" has two gateways of one address family');
  }
  return gateways;
}

/** Takes the forms that Go does: `02:00:...`, `02-00-...` and `0200.0000....`. */
function hardwareAddress(entry: JsonObject, key: string, sizes: readonly number[]): string | undefined {
  const text = trimmedField(entry, key)?.toLowerCase();
  if (text === undefined) return undefined;
  const wellFormed = /^(?:[0-9a-f]{2}(?:[:-][0-9a-f]{2})+|[0-9a-f]{4}(?:\.[0-9a-f]{4})+)$/.test(text);
  const bytes = text.match(/[0-9a-f]{2}/g) ?? [];
  if (wellFormed && sizes.includes(bytes.length)) return bytes.join(':');
  throw new Error(`${quote(text)} in "${key}" is not a hardware address of ${sizes.join(' or ')} bytes`);
}

function parsePortMapping(mapping: JsonObject): JsonObject {
  const protocol = trimmedField(mapping, 'protocol')?.toLowerCase() ?? 'tcp';
  if (!['tcp', 'udp', 'sctp'].includes(protocol)) {
    throw new Error(`${quote(protocol)} in "portMappings" is not TCP, UDP or SCTP`);
  }
  const hostIP = trimmedField(mapping, 'hostIP');
  return {
    hostPort: integer(mapping, 'hostPort', 1, 65535),
    containerPort: integer(mapping, 'containerPort', 1, 65535),
    protocol,
    hostIP: hostIP && formatAddress(prefixIn('hostIP', hostIP).address),
  };
}

function parseBandwidth(bandwidth: JsonObject): JsonObject {
  return Object.fromEntries(
    BANDWIDTH_KEYS.map((key) => [key, integer(bandwidth, key, 0, Number.MAX_SAFE_INTEGER)]),
  );
}

function integer(object: JsonObject, key: string, least: number, most: number): number {
  const value = numberField(object, key) ?? 0;
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new Error(`"${key}" must be a whole number from ${least} to ${most}`);
}
