/** Services that are large in one way each, on a second network. */
import { Annotation, CLASS_PREFIX, Label, PROXY_NAME } from '../../src/model/api/names';
import { BACKEND_PORT } from '../../test/lab/manifests';
import { inParallel } from '../repeat';
import type { BenchCluster } from './cluster';
import { range, SERVICES, SLICES } from './workload';

export const OTHER_NETWORK = 'other';
export const OTHER_SUBNET = '172.24.0.0/14';
export const OTHER_POOL = '172.24.0.128/26';
const LARGE = 'large';
/** The most that the API server takes. */
const SLICE_ENDPOINTS = 1000;

export interface ServiceShape {
  readonly services: number;
  readonly ports: number;
  readonly endpoints: number;
  readonly hasAffinity?: boolean;
  /** With any, it is of type LoadBalancer. */
  readonly sourceRanges?: number;
}

export const SHAPES = {
  ports: { services: 1, ports: 1000, endpoints: 3, hasAffinity: true },
  backends: { services: 1, ports: 1, endpoints: 5000, hasAffinity: true },
  ranges: { services: 1, ports: 100, endpoints: 3, sourceRanges: 300 },
  pairs: { services: 1, ports: 100, endpoints: 1000 },
  services: { services: 400, ports: 1, endpoints: 10, hasAffinity: true },
} as const satisfies Record<string, ServiceShape>;

const nameOf = (index: number): string => `${LARGE}-${index}`;

function portsOf({ ports }: ServiceShape, number?: number): object[] {
  return range(ports).map((index) => ({ name: `p${index}`, port: number ?? index + 1 }));
}

function serviceOf(shape: ServiceShape, index: number): object {
  const outside = shape.sourceRanges && {
    type: 'LoadBalancer',
    loadBalancerClass: CLASS_PREFIX + OTHER_NETWORK,
    allocateLoadBalancerNodePorts: false,
    loadBalancerSourceRanges: range(shape.sourceRanges).map(
      (n) => `10.${100 + (n >> 7)}.${(n * 2) & 255}.0/24`,
    ),
  };
  return {
    metadata: {
      name: nameOf(index),
      labels: { [Label.ProxyName]: PROXY_NAME, [LARGE]: '' },
      annotations: { [Annotation.ServiceNetwork]: OTHER_NETWORK },
    },
    spec: {
      // Clear of the numbered Services' addresses.
      clusterIP: `10.96.${200 + (index >> 8)}.${index & 255}`,
      ports: portsOf(shape),
      sessionAffinity: shape.hasAffinity ? 'ClientIP' : 'None',
      ...(outside && outside),
    },
  };
}

/** `without` endpoints are left out at the start, where a sorted list would shift most. */
function slicesOf(shape: ServiceShape, index: number, without: number): { metadata: { name: string } }[] {
  return range(Math.ceil(shape.endpoints / SLICE_ENDPOINTS)).map((part) => ({
    metadata: {
      name: `${nameOf(index)}-${part}`,
      labels: { [Label.ServiceName]: nameOf(index), [LARGE]: '' },
    },
    addressType: 'IPv4',
    ports: portsOf(shape, BACKEND_PORT),
    endpoints: range(shape.endpoints)
      .slice(Math.max(part * SLICE_ENDPOINTS, without), (part + 1) * SLICE_ENDPOINTS)
      .map((n) => index * shape.endpoints + n + 1)
      .map((n) => ({ addresses: [`172.26.${n >> 8}.${n & 255}`] })),
  }));
}

export async function createLarge({ api }: BenchCluster, shape: ServiceShape): Promise<void> {
  await inParallel(range(shape.services), 2, async (index) => {
    await api.request('POST', SERVICES, serviceOf(shape, index));
    for (const slice of slicesOf(shape, index, 0)) await api.request('POST', SLICES, slice);
  });
}

/** Takes the first Service's first endpoint away. */
export async function shrinkLarge({ api }: BenchCluster, shape: ServiceShape): Promise<void> {
  for (const slice of slicesOf(shape, 0, 1).slice(0, 1))
    await api.request('PUT', `${SLICES}/${slice.metadata.name}`, slice);
}

/** Waits until they have gone, which a balancer's finalizer delays. */
export async function deleteLarge({ api }: BenchCluster): Promise<void> {
  for (const path of [SERVICES, SLICES]) await api.request('DELETE', `${path}?labelSelector=${LARGE}`);
  await api.apiServer.waitUntil(async () => {
    const { items } = (await api.request('GET', `${SERVICES}?labelSelector=${LARGE}`)) as {
      items: unknown[];
    };
    return items.length === 0;
  });
}
