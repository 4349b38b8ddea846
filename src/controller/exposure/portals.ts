import { familyOf, parseAddress } from '../../model/net/address';
import type { Share } from '../../model/api/balancer';
import type { Portal, PortalPort } from '../../model/api/portals';
import type { ServiceInfo } from '../../diagnosis/objects/service';

export interface ServicePortals {
  readonly portals: readonly Portal[];
  /** Whether some address that the Service has been given doesn't answer yet. */
  readonly waiting: boolean;
}

/** An outside address is listed once it answers, and from then on also while its gateways fail over. */
export function portalsOf(
  service: ServiceInfo,
  shares: readonly Share[],
  answers: (address: string) => boolean,
  { network, clusterDomain }: { readonly network: string; readonly clusterDomain: string },
): ServicePortals {
  const { namespace, name, uid, headless, clusterIPs, published } = service;
  const names = new Map(service.ports.map((each) => [`${each.port}/${each.protocol}`, each.name]));
  const portalPort = (protocol: string, own: number, port: number): PortalPort => {
    const portName = names.get(`${own}/${protocol}`);
    return { ...(portName ? { name: portName } : {}), protocol, port };
  };
  const inside: Portal = {
    type: headless ? 'Headless' : 'ClusterIP',
    dnsNames: [`${name}.${namespace}.svc.${clusterDomain}`],
    addresses: clusterIPs,
    ports: service.ports.map((port) => portalPort(port.protocol, port.port, port.port)),
    network,
  };
  const listed = new Set([...published.portals.flatMap((portal) => portal.addresses), ...published.ingress]);
  const outside = new Map<string, Portal>();
  let waiting = false;
  for (const { type, ...share } of shares) {
    const given = share.addresses.filter((text) => hasFamilyOf(service, text));
    const addresses = given.filter((address) => listed.has(address) || answers(address));
    waiting ||= addresses.length < given.length;
    if (addresses.length === 0) continue;
    const ports = share.ports
      .filter((port) => port.service.uid === uid)
      .map(({ protocol, port, service: own }) => portalPort(protocol, own.port, port));
    const key = `${type} ${JSON.stringify(ports)}`;
    const all = [...(outside.get(key)?.addresses ?? []), ...addresses];
    outside.set(key, { type, dnsNames: [], addresses: all, ports, network });
  }
  const sorted = [...outside].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, portal]) => portal);
  return { portals: [inside, ...sorted], waiting };
}

function hasFamilyOf({ families }: ServiceInfo, text: string): boolean {
  const address = parseAddress(text);
  return address !== undefined && families.includes(familyOf(address));
}
