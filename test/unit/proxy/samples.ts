import { parseAddress, parsePrefix } from '../../../src/model/net/address';
import type { Uplink } from '../../../src/proxy/links/uplink';
import { planServices } from '../../../src/proxy/services/plan';
import { packEndpoints, type Port, type ProxiedService } from '../../../src/proxy/services/service';

export const address = (text: string) => parseAddress(text)!;
export const prefix = (text: string) => parsePrefix(text)!;

export const NO_UPLINK: Uplink = { links: [], sources: [], nextHops: [] };

export function uplinkBy(name: string, source: string): Uplink {
  return { links: [{ name, index: 7 }], sources: [address(source)], nextHops: [] };
}

export function endpoints(...addresses: string[]) {
  return packEndpoints(addresses.map((text) => ({ address: address(text), port: 8080 })));
}

export function port(fields: Partial<Port> = {}): Port {
  return { protocol: 'TCP', port: 80, backends: endpoints('192.0.2.1'), ...fields };
}

export function service(clusterIP: string, ports = [port()], fields = {}): ProxiedService {
  return { namespace: 'shop', name: 'web', vips: [{ address: address(clusterIP), ports }], ...fields };
}

export const CLIENT = { namespace: 'shop', dmz: false };
export const IPV4_ONLY = { IPv4: uplinkBy('net1', '192.0.2.100'), IPv6: NO_UPLINK };

/** The `services` section of a pod on these networks. */
export function servicesSection(client, networks) {
  const attached = networks.map(({ uplink }, key) => ({ key, interfaces: [], uplink }));
  return {
    name: 'services',
    plans: planServices(client, attached, { servicesOn: (key) => networks[key].services }),
  };
}
