import type { ShareType } from './balancer';
import { Annotation } from './names';
import type { Labels } from '../selector';
import { objectsIn, objectsInJson, stringsIn } from '../typed-json';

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
  /** How many more ports it has, for which the annotation has no room. */
  readonly omittedPorts?: number;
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
    const { omittedPorts } = portal;
    const isShortened =
      typeof omittedPorts === 'number' && Number.isInteger(omittedPorts) && omittedPorts > 0;
    return {
      type,
      dnsNames,
      addresses,
      ports,
      network: portal.network,
      ...(isShortened && { omittedPorts }),
    };
  });
}

/** The API server's limit for all of an object's annotations, keys and values together. */
const MAX_ANNOTATIONS_BYTES = 256 * 1024;
/** Leaves the rest to the Service's owner, whose `kubectl apply` keeps a copy of the Service there. */
const MAX_PORTALS_BYTES = 32 * 1024;
const SHORT_LIST_PORTS = 16;

/** How long the annotation's value may be, beside the Service's others. */
export function roomForPortals(annotations: Labels = {}): number {
  const used = Object.entries(annotations).reduce(
    (sum, [key, value]) => (key === Annotation.Portals ? sum : sum + key.length + Buffer.byteLength(value)),
    Annotation.Portals.length,
  );
  return Math.min(MAX_PORTALS_BYTES, MAX_ANNOTATIONS_BYTES - used);
}

/** The annotation's value: with every port, or the first few, or none, whichever fits first. */
export function formatPortals(portals: readonly Portal[], roomBytes: number): string | undefined {
  if (portals.length === 0) return undefined;
  return [Infinity, SHORT_LIST_PORTS, 0]
    .map((limit) => JSON.stringify(portals.map((portal) => withFirstPorts(portal, limit))))
    .find((text) => Buffer.byteLength(text) <= roomBytes);
}

function withFirstPorts(portal: Portal, limit: number): Portal {
  const omittedPorts = portal.ports.length - limit;
  return omittedPorts > 0 ? { ...portal, ports: portal.ports.slice(0, limit), omittedPorts } : portal;
}
