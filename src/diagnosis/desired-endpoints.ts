import type { SliceEndpoint, SlicePort } from '../kube/objects';
import type { Family } from '../model/net/address';
import type { PodInfo } from './objects/pod';
import type { ServiceInfo } from './objects/service';
import { fingerprintOf, portsKeyOf } from './objects/slice';
import type { PodLink } from './objects/pod-links';

/** A selected pod, with its interfaces on the Service's network. */
export interface BackendCandidate {
  readonly pod: PodInfo;
  readonly links: readonly PodLink[];
  /** Absent if its Node is gone. */
  readonly node?: { readonly zone?: string };
}

export interface SlicePorts {
  readonly list: readonly SlicePort[];
  readonly key: string;
}

/** One endpoint as it should be published. */
export interface DesiredEndpoint {
  readonly podUid: string;
  readonly family: Family;
  readonly ports: SlicePorts;
  readonly endpoint: SliceEndpoint;
  readonly fingerprint: string;
  readonly isGuest?: boolean;
}

const ZONE_HINTED = ['PreferClose', 'PreferSameZone', 'PreferSameNode'];

/** A Service's ports, by the named ports of the pods that have them. Thousands of pods may share one list. */
const portsByTargets = new WeakMap<ServiceInfo, Map<string, SlicePorts>>();

/** A pod that is on the network twice is one backend, at its first live address of each family. */
export function desiredEndpointsOf(service: ServiceInfo, candidate: BackendCandidate): DesiredEndpoint[] {
  const { pod, links, node } = candidate;
  if (!node && !service.publishNotReady) return [];
  const ports = sharedPortsOf(service, pod);
  return service.families.flatMap((family) => {
    const link = links.find((each) => each[family] && !each.failures?.[family]);
    const address = link?.[family];
    if (address === undefined) return [];
    const endpoint = endpointOf(service, candidate, address);
    const fingerprint = fingerprintOf(endpoint);
    return [{ podUid: pod.uid, family, ports, endpoint, fingerprint, isGuest: link?.bridged }];
  });
}

function sharedPortsOf(service: ServiceInfo, pod: PodInfo): SlicePorts {
  const known = portsByTargets.get(service) ?? new Map<string, SlicePorts>();
  portsByTargets.set(service, known);
  const targets = JSON.stringify(pod.namedPorts);
  const earlier = known.get(targets);
  if (earlier) return earlier;
  const list = portsOf(service, pod);
  const ports = { list, key: portsKeyOf(list) };
  known.set(targets, ports);
  return ports;
}

function portsOf(service: ServiceInfo, pod: PodInfo): SlicePort[] {
  // Of two with one name, the first counts.
  const named = new Map<string, number>(
    pod.namedPorts.map(({ name, protocol, port }) => [`${name}/${protocol}`, port] as const).reverse(),
  );
  return service.ports.flatMap(({ name, protocol, appProtocol, target }) => {
    const port = typeof target === 'number' ? target : named.get(`${target}/${protocol}`);
    return port === undefined ? [] : [{ name, protocol, appProtocol, port }];
  });
}

function endpointOf(service: ServiceInfo, { pod, node }: BackendCandidate, address: string): SliceEndpoint {
  const { namespace, name, uid, nodeName, terminating } = pod;
  const ready = service.publishNotReady || (pod.ready && !terminating);
  return {
    addresses: [address],
    conditions: { ready, serving: pod.ready, terminating },
    targetRef: { kind: 'Pod', namespace, name, uid },
    hostname: pod.subdomain === service.name ? pod.hostname : undefined,
    nodeName,
    zone: node?.zone,
    hints: ready ? hintsOf(service.trafficDistribution ?? '', nodeName, node?.zone) : undefined,
  };
}

function hintsOf(distribution: string, nodeName?: string, zone?: string): SliceEndpoint['hints'] {
  const forZones = zone && ZONE_HINTED.includes(distribution) ? [{ name: zone }] : undefined;
  const forNodes = nodeName && distribution === 'PreferSameNode' ? [{ name: nodeName }] : undefined;
  return (forZones ?? forNodes) && { forZones, forNodes };
}
