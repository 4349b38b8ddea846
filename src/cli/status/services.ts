import type { Service } from '../../kube/objects';
import type { Portal } from '../../model/api/portals';
import type { ClusterFacts } from '../cluster/facts';
import type { PodFacts } from '../cluster/pods';
import { explain, mayBreakConnections } from '../explain/judge';
import type { PathBackend } from '../explain/paths';
import type { Problem } from '../../model/problem';

export interface ServiceReport {
  readonly namespace: string;
  readonly name: string;
  readonly type: string;
  readonly network?: string;
  readonly clusterIPs: readonly string[];
  readonly ports: readonly string[];
  readonly readyBackends: number;
  readonly backends: number;
  /** `Ready`, or the reason of its first problem that may break connections. */
  readonly state: string;
  readonly works: boolean;
  readonly problems: readonly Problem[];
  readonly portals: readonly Portal[];
}

/** The daemons get lines of their own, and aren't repeated for every Service. */
const CONTROLLER_REASONS = ['ControllerDown', 'ControllerBehind'];

export function reportService(service: Service, facts: ClusterFacts, client?: PodFacts): ServiceReport {
  const { network, steps, paths, waysIn } = explain({ service, client }, facts);
  const { metadata, spec = {} } = service;
  const problems = steps
    .filter(({ name }) => name !== 'Agent')
    .flatMap((step) => step.problems)
    .filter(({ severity, reason }) => severity === 'error' || !CONTROLLER_REASONS.includes(reason));
  const failure = problems.find(({ severity }) => severity === 'error');
  const all = paths.flatMap(({ backends }) => backends);
  // A pod is one backend in both families.
  const distinct = (some: readonly PathBackend[]): number =>
    new Set(some.map(({ pod, address }) => pod ?? address)).size;
  const headless = spec.clusterIP === 'None';
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    type: headless ? 'Headless' : (spec.type ?? 'ClusterIP'),
    network,
    clusterIPs: headless ? [] : (spec.clusterIPs ?? []),
    ports: (spec.ports ?? []).map(({ port, protocol = 'TCP' }) => `${port}/${protocol}`),
    readyBackends: distinct(all.filter(({ state }) => state === 'ready')),
    backends: distinct(all),
    state: (failure ?? problems.find(({ reason }) => mayBreakConnections(reason)))?.reason ?? 'Ready',
    works: !failure,
    problems,
    portals: waysIn.map(({ type, dnsNames, addresses, ports, omittedPorts, network: on }) => ({
      type,
      dnsNames,
      addresses,
      ports,
      omittedPorts,
      network: on,
    })),
  };
}
