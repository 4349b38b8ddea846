import { type Address, FAMILIES, type Family, familyOf, type Prefix } from '../../model/net/address';
import type { Role } from '../gateway/role';
import { Memo } from '../memo';
import {
  byProtocolAndPort,
  type Endpoints,
  type ServiceAddress,
  type PortNumber,
  type ProxiedService,
} from './service';

export interface Link {
  readonly name: string;
  readonly index: number;
}

/** A way to some backends, through one of the network's links. */
export interface NextHop {
  readonly destination: Prefix;
  readonly linkIndex: number;
  readonly gateway?: Address;
  /** The gateway is taken to be on the link although no route says so. */
  readonly onlink?: boolean;
  /** A default route that the pod itself doesn't have. */
  readonly isLastResort?: true;
}

/** How packets of one family leave a pod by one network. All its lists are empty if they can't. */
export interface Uplink {
  /** The links that are up and have an address. The first gets the VIPes' routes. */
  readonly links: readonly Link[];
  /** The pod's addresses on them. The first is the one that a socket is given. */
  readonly sources: readonly Address[];
  readonly nextHops: readonly NextHop[];
  /** The pod has no default route of this family, by any link. */
  readonly lacksDefault?: true;
}

/** One network's Services in one family, for one pod. */
export interface NetworkPlan {
  readonly family: Family;
  /** Selects the path's mark and routing table. */
  readonly slot: number;
  /** The interfaces that the slot stays with. Absent on a gateway. */
  readonly interfaces?: readonly string[];
  /** It has no VIPs, and is kept only for the connections that still carry its mark. */
  readonly retired?: true;
  readonly uplink: Uplink;
  /** Sorted by address. Pods with the same view share this very array. */
  readonly vips: readonly ServiceAddress[];
  /** Absent: the pod is a client of the VIPs. */
  readonly role?: Role;
}

/** All that Byway wants in one network namespace. */
export interface Plan {
  /** Sorted by family, then slot. */
  readonly paths: readonly NetworkPlan[];
}

export const EMPTY_PLAN: Plan = { paths: [] };

export interface Client {
  /** Absent on the host, which reaches only Services that are visible to all. */
  readonly namespace: string | undefined;
  readonly dmz: boolean;
}

export interface AttachedNetwork {
  readonly services: readonly ProxiedService[];
  /** All the pod's interfaces on it, usable or not. */
  readonly interfaces?: readonly string[];
  readonly uplink: Readonly<Record<Family, Uplink>>;
  /** Its links are being made. Until then the Services are translated, and their packets dropped. */
  readonly isComing?: boolean;
}

/** Decides what a pod's namespace should hold. Pure. Each slot is its network's position, as for a new pod. */
export function plan(client: Client, networks: readonly AttachedNetwork[]): Plan {
  const paths: NetworkPlan[] = [];
  for (const family of FAMILIES) {
    networks.forEach(({ services, interfaces: all = [], uplink: ways, isComing = false }, slot) => {
      const uplink = ways[family];
      const interfaces = uplink.links.length > 0 ? uplink.links.map(({ name }) => name) : all;
      // Without a way out the Services are refused: left alone, their packets would take the default route.
      const vips = vipsFor(services, family, isComing || uplink.links.length > 0 ? client : undefined);
      if (vips.length > 0) paths.push({ family, slot, interfaces, uplink, vips });
    });
  }
  return { paths };
}

/** Whether two plans differ at most in their VIPs and ways out, so that one can follow the other by difference. */
export function sameLayout(a: Plan, b: Plan): boolean {
  return (
    a.paths.length === b.paths.length &&
    a.paths.every(({ family, slot, role }, index) => {
      const other = b.paths[index];
      return other?.family === family && other.slot === slot && other.role === role;
    })
  );
}

/** For two plans of the same layout. */
export function sameUplink(a: Plan, b: Plan): boolean {
  return a.paths.every(({ uplink }, index) => uplink === b.paths[index]?.uplink);
}

const views = new Memo<readonly ProxiedService[], readonly ServiceAddress[]>();
const restrictions = new Memo<readonly ProxiedService[], { namespaces: Set<string>; dmz: boolean }>();
const refusals = new Memo<ServiceAddress, ServiceAddress>();

function vipsFor(
  services: readonly ProxiedService[],
  family: Family,
  client: Client | undefined,
): readonly ServiceAddress[] {
  return views.get(services, `${family} ${viewName(services, client)}`, () => {
    const vips: ServiceAddress[] = [];
    const outside = new Map<Address, (readonly PortNumber[])[]>();
    for (const service of services) {
      const vip = service.vips.find(({ address }) => familyOf(address) === family);
      if (vip === undefined) continue;
      const isOpen = client && reaches(client, service);
      vips.push(isOpen ? vip : refused(vip));
      for (const { address, ports } of service.outside ?? []) {
        if (familyOf(address) !== family) continue;
        if (!outside.has(address)) outside.set(address, []);
        if (!isOpen) outside.get(address)?.push(ports);
      }
    }
    for (const [address, lists] of outside) vips.push(outsideVip(address, lists));
    vips.sort((a, b) => (a.address < b.address ? -1 : Number(a.address > b.address)));
    return vips.filter((vip, index) => index === 0 || vip.address !== vips[index - 1]?.address);
  });
}

/** The same name for all clients that reach the same Services. */
function viewName(services: readonly ProxiedService[], client: Client | undefined): string {
  if (client === undefined) return 'none';
  const { namespaces, dmz } = restrictions.get(services, 0, () => {
    const restricted = services.filter(({ visibility }) => visibility !== undefined);
    return {
      namespaces: new Set(restricted.map(({ namespace }) => namespace)),
      dmz: restricted.some(({ visibility }) => visibility === 'dmz'),
    };
  });
  const own = client.namespace !== undefined && namespaces.has(client.namespace) ? client.namespace : '';
  return `${own}/${dmz && client.dmz ? 'dmz' : ''}`;
}

export function reaches(client: Client, service: Pick<ProxiedService, 'namespace' | 'visibility'>): boolean {
  if (service.visibility === undefined || service.namespace === client.namespace) return true;
  return service.visibility === 'dmz' && client.dmz;
}

function refused(vip: ServiceAddress): ServiceAddress {
  return refusals.get(vip, 0, () => ({ address: vip.address, ports: [] }));
}

const outsideVips = new Memo<readonly PortNumber[], { lists: readonly unknown[]; vip: ServiceAddress }>();

/** `lists` are the ports to refuse, by Service. The same lists give the same object, which spares later steps. */
function outsideVip(address: Address, lists: readonly (readonly PortNumber[])[]): ServiceAddress {
  const build = (): { lists: readonly unknown[]; vip: ServiceAddress } => {
    const ports = lists.flat().map(({ protocol, port }) => ({ protocol, port, backends: '' as Endpoints }));
    // While a claim moves, two balancers list its ports.
    const distinct = ports
      .sort(byProtocolAndPort)
      .filter((port, index) => index === 0 || byProtocolAndPort(port, ports[index - 1] ?? port) !== 0);
    return { lists, vip: { address, outside: true, ports: distinct } };
  };
  if (lists[0] === undefined) return build().vip;
  const known = outsideVips.get(lists[0], `${address} ${lists.length}`, build);
  if (known.lists.some((list, index) => list !== lists[index])) Object.assign(known, build());
  return known.vip;
}
