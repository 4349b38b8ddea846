import type { ShareType } from './balancer';
import { objectsIn, objectsInJson, stringsIn } from './typed-json';

export interface PortalPort {
  readonly name?: string;
  readonly protocol: string;
  readonly port: number;
}

/** One way to reach a Service. Its annotation `byway.dev/portals` is a JSON list of these. */
export interface Portal {
  readonly type: 'ClusterIP' | 'Headless' | ShareType;
  readonly dnsNames: readonly string[];
  readonly addresses: readonly string[];
  readonly ports: readonly PortalPort[];
  /** The attachment, as `namespace/name`. */
  readonly network: string;
}

const TYPES: readonly Portal['type'][] = ['ClusterIP', 'Headless', 'LoadBalancer', 'NodePort', 'ExternalIP'];

/** The Service's owner can write the annotation, so what makes no sense is left out, and the rest is their text. */
export function parsePortals(text: string | undefined): Portal[] {
  return objectsInJson(text).flatMap((portal) => {
    const type = TYPES.find((each) => each === portal.type);
    if (type === undefined || typeof portal.network !== 'string') return [];
    const ports = objectsIn(portal.ports).flatMap(({ name, protocol, port }) =>
      typeof protocol === 'string' && typeof port === 'number' && port > 0 && port === (port & 0xffff)
        ? { name: typeof name === 'string' ? name : undefined, protocol, port }
        : [],
    );
    const [dnsNames, addresses] = [stringsIn(portal.dnsNames), stringsIn(portal.addresses)];
    return { type, dnsNames, addresses, ports, network: portal.network };
  });
}
