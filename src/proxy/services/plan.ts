/** The `services` section: which VIPs a pod reaches, and by which network. Pure. */
import { type Address, FAMILIES, type Family, familyOf } from '../../model/net/address';
import type { AttachedNetwork } from '../links/networks';
import { ListMemo, type Replacement } from '../list-memo';
import { Memo } from '../memo';
import type { NodeView } from '../node-view';
import type { NetworkPlan } from '../section';
import {
  byProtocolAndPort,
  type Endpoints,
  type PortNumber,
  type ProxiedService,
  type ServiceAddress,
} from './service';

export interface Client {
  /** Absent on the host, which reaches only Services that are visible to all. */
  readonly namespace: string | undefined;
  readonly dmz: boolean;
}

/** A plan for each network and family that has Services. Each slot is its network's position, as for a new pod. */
export function planServices(
  client: Client,
  networks: readonly AttachedNetwork[],
  view: Pick<NodeView, 'servicesOn'>,
): NetworkPlan[] {
  const plans: NetworkPlan[] = [];
  for (const [slot, network] of networks.entries()) {
    const services = view.servicesOn(network.key);
    for (const family of FAMILIES) {
      const uplink = network.uplink[family];
      const isUsable = uplink.links.length > 0;
      // Without a way out the Services are refused: left alone, their packets would take the default route.
      const vips = vipsFor(services, family, isUsable ? client : undefined);
      if (vips.length === 0) continue;
      const links = isUsable ? uplink.links : network.interfaces;
      const interfaces = linkNames.get(links, 0, () => links.map(({ name }) => name));
      plans.push({ family, slot, interfaces, uplink, vips });
    }
  }
  return plans;
}

const linkNames = new Memo<object, readonly string[]>();
const visibleVips = new ListMemo<ProxiedService, readonly ServiceAddress[]>();
const restrictions = new ListMemo<ProxiedService, { namespaces: Set<string>; dmz: boolean }>();
const refusals = new Memo<ServiceAddress, ServiceAddress>();

function vipsFor(
  services: readonly ProxiedService[],
  family: Family,
  client: Client | undefined,
): readonly ServiceAddress[] {
  return visibleVips.get(
    services,
    `${family} ${visibilityKey(services, client)}`,
    () => listVips(services, family, client),
    withNewPorts,
  );
}

function listVips(
  services: readonly ProxiedService[],
  family: Family,
  client: Client | undefined,
): ServiceAddress[] {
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
}

/** A VIP that isn't in the list is refused or of the other family, whatever its ports are. */
function withNewPorts(
  earlier: readonly ServiceAddress[],
  replacements: readonly Replacement<ProxiedService>[],
): readonly ServiceAddress[] | undefined {
  if (!replacements.every(differsOnlyInPorts)) return undefined;
  const next = new Map<ServiceAddress, ServiceAddress | undefined>();
  for (const [before, after] of replacements) before.vips.forEach((vip, at) => next.set(vip, after.vips[at]));
  return earlier.some((vip) => next.has(vip)) ? earlier.map((vip) => next.get(vip) ?? vip) : earlier;
}

function differsOnlyInPorts([before, after]: Replacement<ProxiedService>): boolean {
  const rest = ({ namespace, visibility, vips, outside }: ProxiedService): string =>
    JSON.stringify([namespace, visibility, vips.map(({ address }) => address), outside]);
  return rest(before) === rest(after);
}

/** The same name for all clients that reach the same Services. */
function visibilityKey(services: readonly ProxiedService[], client: Client | undefined): string {
  if (client === undefined) return 'none';
  const { namespaces, dmz } = restrictions.get(
    services,
    0,
    () => {
      const restricted = services.filter(({ visibility }) => visibility !== undefined);
      return {
        namespaces: new Set(restricted.map(({ namespace }) => namespace)),
        dmz: restricted.some(({ visibility }) => visibility === 'dmz'),
      };
    },
    (earlier, replacements) => (replacements.every(differsOnlyInPorts) ? earlier : undefined),
  );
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

/** `lists` are the ports to refuse, by Service. The same lists give the same object, which spares later changes. */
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
