import type { Service } from '../../kube/objects';
import type { Portal } from '../../model/portals';
import type { Problem } from '../check';
import type { Facts } from '../cluster/facts';
import { explain } from '../explain/judge';
import type { PathEnd } from '../explain/paths';

export interface ServiceReport {
  readonly namespace: string;
  readonly name: string;
  readonly type: string;
  readonly network?: string;
  readonly clusterIPs: readonly string[];
  readonly ports: readonly string[];
  readonly readyBackends: number;
  readonly backends: number;
  /** `Ready`, or the reason of its first problem. */
  readonly state: string;
  readonly works: boolean;
  readonly problems: readonly Problem[];
  readonly portals: readonly Portal[];
}

export function reportService(service: Service, facts: Facts): ServiceReport {
  // The daemons get lines of their own, and aren't repeated for every Service.
  const { network, works, failure, steps, paths, waysIn } = explain(
    { service },
    { ...facts, daemons: undefined },
  );
  const { metadata, spec = {} } = service;
  const problems = steps.flatMap((step) => step.problems);
  const ends = paths.flatMap(({ backends }) => backends);
  // A pod is one backend in both families.
  const distinct = (some: readonly PathEnd[]): number =>
    new Set(some.map(({ pod, address }) => pod ?? address)).size;
  const headless = spec.clusterIP === 'None';
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    type: headless ? 'Headless' : (spec.type ?? 'ClusterIP'),
    network,
    clusterIPs: headless ? [] : (spec.clusterIPs ?? []),
    ports: (spec.ports ?? []).map(({ port, protocol = 'TCP' }) => `${port}/${protocol}`),
    readyBackends: distinct(ends.filter(({ state }) => state === 'ready')),
    backends: distinct(ends),
    state: (failure ?? problems[0])?.reason ?? 'Ready',
    works,
    problems,
    portals: waysIn.map(({ type, dnsNames, addresses, ports, network: on }) => ({
      type,
      dnsNames,
      addresses,
      ports,
      network: on,
    })),
  };
}
