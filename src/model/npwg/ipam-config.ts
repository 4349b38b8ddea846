/** The `ipam` section of an attachment that takes its addresses from Byway. The keys are whereabouts'. */
import type { NamedAddress } from '../api/pod-address';
import {
  type Address,
  familyOf,
  formatAddress,
  formatPrefix,
  hostPrefix,
  networkOf,
  parsePrefix,
  type Prefix,
  prefixContains,
} from '../net/address';
import {
  addressAt,
  type AddressRange,
  contains,
  hostsOf,
  numberOf,
  rangeOf,
  sizeOf,
  without,
} from '../net/address-range';
import { quote } from '../problem';
import {
  field,
  isJsonObject,
  type JsonObject,
  objectField,
  objectsField,
  stringField,
  stringsField,
  withFields,
} from '../typed-json';
import { nearest } from './plugin-entry';

export const IPAM_TYPE = 'byway';
export const MAX_RANGES = 16;
export const MAX_EXCLUDED = 1024;
const MAX_NETWORK_NAME_LENGTH = 200;

const RANGE_KEYS = ['range', 'range_start', 'range_end', 'exclude', 'gateway'];
const KEYS = [...RANGE_KEYS, 'type', 'ipRanges', 'routes', 'dns', 'addresses', 'network_name', 'stateDir'];
/** whereabouts' keys for its own store, logs and election. */
const IGNORED_KEYS = [
  ...['name', 'datastore', 'kubernetes', 'configuration_path', 'log_file', 'log_level', 'node_slice_size'],
  ...['etcd_host', 'etcd_username', 'etcd_password', 'etcd_key_file', 'etcd_cert_file', 'etcd_ca_cert_file'],
  ...['leader_lease_duration', 'leader_renew_deadline', 'leader_retry_period', 'sleep_for_race'],
  ...['reconciler_cron_expression', 'enable_overlapping_ranges'],
];
/** What is left of host-local's keys after a change of `type`. */
const MEANT = new Map([
  ['subnet', 'range'],
  ['ranges', 'ipRanges'],
]);

/** A pod gets one address of each. */
export interface PodRange {
  /** Its `network_name`, or empty. Ranges of one name never give the same address. */
  readonly networkName: string;
  readonly subnet: Prefix;
  /** What pods may be given, in order. */
  readonly parts: readonly AddressRange[];
  readonly gateway?: Address;
}

export interface IpamConfig {
  readonly ranges: readonly PodRange[];
  /** Given to every pod as they are. */
  readonly addresses: readonly { readonly prefix: Prefix; readonly gateway?: Address }[];
  readonly routes: readonly JsonObject[];
  readonly dns: JsonObject;
}

/** A plugin's `ipam` section, if that names Byway. */
export function bywayIpamOf(plugin: JsonObject): JsonObject | undefined {
  const ipam = field(plugin, 'ipam');
  return isJsonObject(ipam) && field(ipam, 'type') === IPAM_TYPE ? ipam : undefined;
}

/** Throws an error that names the range, the key and the cure. */
export function parseIpamConfig(ipam: JsonObject): IpamConfig {
  const entries = naming(ipam, () => objectsField(ipam, 'ipRanges') ?? []);
  const all = field(ipam, 'range') ? [ipam, ...entries] : entries;
  const { networkName, gateway, reserved, ...rest } = naming(all[0] ?? ipam, () => parseShared(ipam));
  if (all.length > MAX_RANGES) throw new Error(`"ipam" has more than the limit of ${MAX_RANGES} ranges`);
  if (all.length === 0 && rest.addresses.length === 0)
    throw new Error('"ipam" has no "range". Add one, such as "192.0.2.0/24"');
  // whereabouts would pass over an "exclude" that stands beside "ipRanges", and give those addresses out.
  const excluded = naming(ipam, () => excludedIn(ipam));
  const ranges = all.map((entry) =>
    naming(entry, (): PodRange => {
      if (entry !== ipam) refuseUnknownKeys(entry, RANGE_KEYS);
      const { subnet, bounds } = parseBounds(entry);
      const own = addressField(entry, 'gateway') ?? gateway;
      const holes = [...excluded, ...(entry === ipam ? [] : excludedIn(entry))];
      const routers = [...reserved, ...(own ? [own] : [])].map((each) => rangeOf(hostPrefix(each)));
      const parts = without(bounds, [...holes, ...routers]);
      if (parts.length === 0) throw new Error('it leaves no address for pods. Widen it, or exclude less');
      return {
        networkName,
        subnet,
        parts,
        gateway: own && familyOf(own) === bounds.family ? own : undefined,
      };
    }),
  );
  return { ranges, ...rest };
}

export function givesAddress({ parts }: Pick<PodRange, 'parts'>, address: Address): boolean {
  return parts.some((part) => contains(part, address));
}

export function isInRange(range: PodRange, { networkName, address }: NamedAddress): boolean {
  return networkName === range.networkName && givesAddress(range, address);
}

export function sizeOfRange({ parts }: PodRange): bigint {
  return parts.reduce((sum, part) => sum + sizeOf(part), 0n);
}

/** `192.0.2.0/24`, or `192.0.2.10-192.0.2.63/24` for a part of it. Excluded addresses within don't show. */
export function formatRange({ subnet, parts }: PodRange): string {
  const hosts = hostsOf(rangeOf(subnet));
  const [first, last] = [parts[0]?.first ?? hosts.first, parts.at(-1)?.last ?? hosts.last];
  if (first === hosts.first && last === hosts.last) return formatPrefix(subnet);
  const [from, to] = [first, last].map((number) => formatAddress(addressAt(hosts.family, number)));
  return `${from ?? ''}-${to ?? ''}/${subnet.length}`;
}

export function describeRange(range: PodRange): string {
  return `range ${formatRange(range)}${range.networkName && ` of network ${range.networkName}`}`;
}

/** The same for two ranges that give the same addresses. */
export function rangeKeyOf({ networkName, parts }: PodRange): string {
  return [networkName, ...parts.map(({ family, first, last }) => `${family}:${first}-${last}`)].join(' ');
}

function naming<T>(entry: JsonObject, parse: () => T): T {
  try {
    return parse();
  } catch (cause) {
    const range = Object.entries(entry).find(([key]) => key.toLowerCase() === 'range')?.[1];
    throw new Error(range === undefined ? '"ipam"' : `range ${quote(range)}`, { cause });
  }
}

function parseShared(
  ipam: JsonObject,
): Omit<IpamConfig, 'ranges'> & { networkName: string; gateway?: Address; reserved: Address[] } {
  refuseUnknownKeys(ipam, KEYS, IGNORED_KEYS);
  const stray = ['range_start', 'range_end'].find((key) => field(ipam, key) && !field(ipam, 'range'));
  if (stray) throw new Error(`"${stray}" has no "range" beside it. Move it to the range that it bounds`);
  const addresses = (objectsField(ipam, 'addresses') ?? []).map((entry) => ({
    prefix: subnetIn('address', stringField(entry, 'address') ?? ''),
    gateway: addressField(entry, 'gateway'),
  }));
  const routes = (objectsField(ipam, 'routes') ?? []).map((route) => ({
    route,
    destination: subnetIn('dst', stringField(route, 'dst') ?? ''),
    gateway: addressField(route, 'gw'),
  }));
  return {
    networkName: networkNameOf(ipam),
    gateway: addressField(ipam, 'gateway'),
    addresses,
    routes: routes.map(({ route, destination, gateway }) =>
      withFields(route, { dst: formatPrefix(destination), gw: gateway && formatAddress(gateway) }),
    ),
    dns: objectField(ipam, 'dns') ?? {},
    reserved: [
      ...addresses.map(({ prefix }) => prefix.address),
      ...[...addresses, ...routes].flatMap(({ gateway }) => gateway ?? []),
    ],
  };
}

/** A misspelt "exclude" would give out the addresses that it was meant to keep. */
function refuseUnknownKeys(
  entry: JsonObject,
  keys: readonly string[],
  ignored: readonly string[] = [],
): void {
  const known = new Set([...keys, ...ignored].map((key) => key.toLowerCase()));
  const unknown = Object.keys(entry).find((key) => !known.has(key.toLowerCase()));
  if (unknown === undefined) return;
  const guess = MEANT.get(unknown) ?? nearest(unknown, keys);
  const cure = guess ? `Write "${guess}"` : `Remove it, or use one of ${keys.join(', ')}`;
  throw new Error(`${quote(unknown)} is an unknown key. ${cure}`);
}

function networkNameOf(ipam: JsonObject): string {
  const name = stringField(ipam, 'network_name')?.trim() ?? '';
  const isLabel = (part: string): boolean => /^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?$/.test(part);
  if (name === '' || (name.length <= MAX_NETWORK_NAME_LENGTH && name.split('.').every(isLabel))) return name;
  throw new Error(
    `"network_name" is ${quote(name)}. Write up to ${MAX_NETWORK_NAME_LENGTH} lower-case letters, digits, "-" and "."`,
  );
}

/** `range` is a subnet, or `first-last/length`, which wins over `range_start` and `range_end`. */
function parseBounds(entry: JsonObject): { subnet: Prefix; bounds: AddressRange } {
  const text = stringField(entry, 'range') ?? '';
  const dash = text.indexOf('-');
  const written = subnetIn('range', text.slice(dash + 1));
  const subnet = networkOf(written);
  const [start, end] =
    dash < 0
      ? [addressField(entry, 'range_start'), addressField(entry, 'range_end')]
      : [prefixIn('range', text.slice(0, dash)).address, written.address];
  const outside = [start, end].find((bound) => bound && !prefixContains(subnet, bound));
  if (outside) throw new Error(`its bound ${formatAddress(outside)} is outside it. Correct the bound`);
  if (start && end && end < start) throw new Error('it ends before it starts. Swap the bounds');
  const hosts = hostsOf(rangeOf(subnet));
  const first = start && numberOf(start) > hosts.first ? numberOf(start) : hosts.first;
  const last = end && numberOf(end) < hosts.last ? numberOf(end) : hosts.last;
  return { subnet, bounds: { ...hosts, first, last } };
}

function excludedIn(entry: JsonObject): AddressRange[] {
  const texts = stringsField(entry, 'exclude') ?? [];
  if (texts.length > MAX_EXCLUDED)
    throw new Error(`"exclude" has more than the limit of ${MAX_EXCLUDED} entries. Join them into subnets`);
  return texts.map((text) => rangeOf(prefixIn('exclude', text)));
}

function addressField(entry: JsonObject, key: string): Address | undefined {
  const text = stringField(entry, key)?.trim();
  return text ? prefixIn(key, text).address : undefined;
}

function subnetIn(key: string, text: string): Prefix {
  if (text.includes('/')) return prefixIn(key, text);
  throw new Error(`${quote(text)} in "${key}" has no prefix length. Write it as in "192.0.2.0/24"`);
}

/** whereabouts reads `010` as ten. */
export function prefixIn(key: string, text: string): Prefix {
  const trimmed = text.trim();
  const prefix = parsePrefix(trimmed.includes(':') ? trimmed : trimmed.replace(/\b0+(?=\d)/g, ''));
  if (prefix) return prefix;
  throw new Error(`${quote(text)} in "${key}" is not an IP address or subnet. Correct it`);
}
