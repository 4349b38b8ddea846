import {
  type Address,
  FAMILIES,
  type Family,
  familyOf,
  hostPrefix,
  parseAddress,
  parsePrefix,
  type Prefix,
} from '../net/address';
import {
  addressAt,
  contains,
  hostsOf,
  numberOf,
  rangeOf,
  without,
  type AddressRange,
} from '../net/address-range';
import { field, isList, objectsIn, stringsIn, type JsonObject } from '../typed-json';
import { type PluginChain, pluginEntriesOf } from './attachment-config';
import { bywayIpamOf, IPAM_TYPE, parseIpamConfig, type PodRange } from './ipam-config';

/** What an attachment's config says of the addresses on its network. */
export interface Ipam {
  /** What pods may be given. */
  readonly ranges: readonly (AddressRange & { readonly plugin: string })[];
  readonly gateways: readonly Address[];
  /** What a pod reaches without a router. */
  readonly onLink: readonly Prefix[];
  /** What a pod's routes send by its link: the subnets, and the destinations of `routes` other than the default. */
  readonly destinations: readonly Prefix[];
  /** The ranges that Byway itself gives addresses from. */
  readonly podRanges: readonly PodRange[];
  /** The `network_name` of Byway or whereabouts, which is empty by default. Absent with any other plugin. */
  readonly networkName?: string;
  /** The families in which a plugin gives addresses from ranges that the config doesn't show. Absent if none. */
  readonly unknownRanges?: readonly Family[];
}

interface IpamAddresses {
  readonly ranges: readonly AddressRange[];
  readonly subnet?: Prefix;
  readonly gateway?: Address;
}

const SCOPE_LINK = 253;

const READERS = new Map([
  ['host-local', hostLocal],
  ['whereabouts', (ipam: JsonObject) => [...whereabouts(ipam), ...staticAddresses(ipam)]],
  [IPAM_TYPE, staticAddresses],
  ['static', staticAddresses],
]);

/** Finds nothing in a config that can't be read, with which no pod gets an address either. */
export function readIpam(configText: string | undefined): Ipam {
  try {
    const plugins = pluginEntriesOf(configText);
    const read = objectsIn(plugins.map((plugin) => field(plugin, 'ipam'))).map(readSection);
    return {
      ranges: read.flatMap((each) => each.ranges),
      gateways: read.flatMap((each) => each.gateways),
      onLink: read.flatMap((each) => each.onLink),
      destinations: read.flatMap((each) => each.destinations),
      podRanges: read.flatMap((each) => each.podRanges),
      networkName: read.find((each) => each.networkName !== undefined)?.networkName,
      unknownRanges: read.find((each) => each.unknownRanges)?.unknownRanges,
    };
  } catch {
    return { ranges: [], gateways: [], onLink: [], destinations: [], podRanges: [] };
  }
}

/** Whether a plugin of the config runs Byway for its addresses, however wrong the section's other keys are. */
export function usesBywayIpam(configText: string | undefined): boolean {
  try {
    return pluginEntriesOf(configText).some((plugin) => bywayIpamOf(plugin) !== undefined);
  } catch {
    return false;
  }
}

/** Throws what Byway's IPAM would fail a pod with. */
export function checkIpamOf({ plugins }: PluginChain): void {
  for (const ipam of plugins.map(bywayIpamOf)) if (ipam) parseIpamConfig(ipam);
}

function readSection(ipam: JsonObject): Ipam {
  const plugin = textIn(ipam, 'type');
  const podRanges = plugin === IPAM_TYPE ? parseIpamConfig(ipam).ranges : [];
  const parts = [
    ...podRanges.map(({ parts: ranges, subnet, gateway }) => ({ ranges, subnet, gateway })),
    ...(READERS.get(plugin)?.(ipam) ?? []),
  ];
  const routes = objectsIn(field(ipam, 'routes'));
  const subnets = parts.flatMap(({ subnet }) => subnet ?? []);
  const defaultRoutes = routes.filter((route) => prefixIn(route, 'dst')?.length === 0);
  return {
    ranges: parts.flatMap(({ ranges }) => ranges.map((range) => ({ ...range, plugin }))),
    gateways: [
      ...defaultRoutes.map((route) => addressIn(route, 'gw')),
      ...parts.map((part) => part.gateway),
    ].filter((gateway) => gateway !== undefined),
    onLink: [...subnets, ...routes.flatMap((route) => onLinkDestination(route, parts))],
    destinations: [...subnets, ...routes.map((route) => prefixIn(route, 'dst'))].flatMap((prefix) =>
      prefix?.length ? prefix : [],
    ),
    podRanges,
    networkName: [IPAM_TYPE, 'whereabouts'].includes(plugin) ? textIn(ipam, 'network_name') : undefined,
    unknownRanges: plugin === '' || READERS.has(plugin) ? undefined : plugin === 'dhcp' ? ['IPv4'] : FAMILIES,
  };
}

/** A route that names no router takes its range's, if that has one. */
function onLinkDestination(route: JsonObject, parts: readonly IpamAddresses[]): Prefix[] {
  const destination = prefixIn(route, 'dst');
  if (!destination?.length) return [];
  const router =
    addressIn(route, 'gw') ??
    parts.find(({ gateway }) => gateway && familyOf(gateway) === familyOf(destination.address))?.gateway;
  const isDirect = router === undefined || numberOf(router) === 0n || field(route, 'scope') === SCOPE_LINK;
  return isDirect ? [destination] : [];
}

function hostLocal(ipam: JsonObject): IpamAddresses[] {
  const sets = field(ipam, 'ranges');
  return [ipam, ...(isList(sets) ? sets.flatMap(objectsIn) : [])].flatMap((entry) => {
    const subnet = prefixIn(entry, 'subnet');
    if (!subnet) return [];
    const { family, first } = hostsOf(rangeOf(subnet));
    return {
      ranges: [between(subnet, addressIn(entry, 'rangeStart'), addressIn(entry, 'rangeEnd'))],
      subnet,
      gateway: addressIn(entry, 'gateway') ?? addressAt(family, first),
    };
  });
}

function whereabouts(ipam: JsonObject): IpamAddresses[] {
  return [ipam, ...objectsIn(field(ipam, 'ipRanges'))].map((entry) => {
    const gateway = addressIn(entry, 'gateway');
    // Either a subnet, or first-last/length.
    const [subnetText = '', firstText] = textIn(entry, 'range').split('-').reverse();
    const subnet = parsePrefix(subnetText.trim());
    if (!subnet) return { ranges: [], gateway };
    const range =
      firstText === undefined
        ? between(subnet, addressIn(entry, 'range_start'), addressIn(entry, 'range_end'))
        : between(subnet, parseAddress(firstText.trim()), subnet.address);
    const excluded = stringsIn(field(entry, 'exclude')).flatMap((text) => parsePrefix(text.trim()) ?? []);
    return { ranges: without(range, excluded.map(rangeOf)), subnet, gateway };
  });
}

function staticAddresses(ipam: JsonObject): IpamAddresses[] {
  return objectsIn(field(ipam, 'addresses')).map((entry) => {
    const own = prefixIn(entry, 'address');
    return {
      ranges: own ? [rangeOf(hostPrefix(own.address))] : [],
      subnet: own,
      gateway: addressIn(entry, 'gateway'),
    };
  });
}

/** whereabouts ignores a bound outside the subnet, and an end before the start. host-local refuses them. */
function between(subnet: Prefix, start: Address | undefined, end: Address | undefined): AddressRange {
  const hosts = hostsOf(rangeOf(subnet));
  const rest = start && contains(hosts, start) ? { ...hosts, first: numberOf(start) } : hosts;
  return end && contains(rest, end) ? { ...rest, last: numberOf(end) } : rest;
}

function textIn(object: JsonObject, key: string): string {
  const value = field(object, key);
  return typeof value === 'string' ? value.trim() : '';
}

function addressIn(object: JsonObject, key: string): Address | undefined {
  return parseAddress(textIn(object, key));
}

function prefixIn(object: JsonObject, key: string): Prefix | undefined {
  return parsePrefix(textIn(object, key));
}
