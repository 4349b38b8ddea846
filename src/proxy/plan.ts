import { type Address, FAMILIES, type Family, familyOf, type Prefix } from '../model/address';
import type { Role } from './balancing/role';
import { Memo } from './memo';
import type { Front, ProxiedService } from './service';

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
}

/** How packets of one family leave a pod by one network. All its lists are empty if they can't. */
export interface Egress {
  /** The links that are up and have an address. The first gets the front addresses' routes. */
  readonly links: readonly Link[];
  /** The pod's addresses on them. The first is the one that a socket is given. */
  readonly sources: readonly Address[];
  readonly nextHops: readonly NextHop[];
}

/** One network's Services in one family, for one pod. */
export interface Path {
  readonly family: Family;
  /** The network's position among the pod's networks. It selects the path's mark and routing table. */
  readonly slot: number;
  readonly egress: Egress;
  /** Sorted by address, and never empty for a client. Pods with the same view share this very array. */
  readonly fronts: readonly Front[];
  /** Absent: the pod is a client of the fronts. */
  readonly role?: Role;
}

/** All that Byway wants in one network namespace. */
export interface Plan {
  /** Sorted by family, then slot. */
  readonly paths: readonly Path[];
}

export const EMPTY_PLAN: Plan = { paths: [] };

export interface Client {
  /** Absent on the host, which reaches only Services that are visible to all. */
  readonly namespace: string | undefined;
  readonly dmz: boolean;
}

export interface AttachedNetwork {
  readonly services: readonly ProxiedService[];
  readonly egress: Readonly<Record<Family, Egress>>;
  /** Its links are being made. Until then the Services are translated, and their packets dropped. */
  readonly isComing?: boolean;
}

/** Decides what a pod's namespace should hold. Pure. */
export function plan(client: Client, networks: readonly AttachedNetwork[]): Plan {
  const paths: Path[] = [];
  for (const family of FAMILIES) {
    networks.forEach(({ services, egress, isComing = false }, slot) => {
      // Without a way out the Services are refused: left alone, their packets would take the default route.
      const fronts = frontsFor(
        services,
        family,
        isComing || egress[family].links.length > 0 ? client : undefined,
      );
      if (fronts.length > 0) paths.push({ family, slot, egress: egress[family], fronts });
    });
  }
  return { paths };
}

/** Whether two plans differ at most in their fronts and ways out, so that one can follow the other by difference. */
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
export function sameEgress(a: Plan, b: Plan): boolean {
  return a.paths.every(({ egress }, index) => egress === b.paths[index]?.egress);
}

const views = new Memo<readonly ProxiedService[], readonly Front[]>();
const restrictions = new Memo<readonly ProxiedService[], { namespaces: Set<string>; dmz: boolean }>();
const refusals = new Memo<Front, Front>();

function frontsFor(
  services: readonly ProxiedService[],
  family: Family,
  client: Client | undefined,
): readonly Front[] {
  return views.get(services, `${family} ${viewName(services, client)}`, () => {
    const fronts: Front[] = [];
    for (const service of services) {
      const front = service.fronts.find(({ address }) => familyOf(address) === family);
      if (front === undefined) continue;
      fronts.push(client && reaches(client, service) ? front : refused(front));
    }
    fronts.sort((a, b) => (a.address < b.address ? -1 : Number(a.address > b.address)));
    return fronts.filter((front, index) => index === 0 || front.address !== fronts[index - 1]?.address);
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

function refused(front: Front): Front {
  return refusals.get(front, 0, () => ({ address: front.address, ports: [] }));
}
