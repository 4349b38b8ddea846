/** From the proxies to an Ingress's Services, and on to their pods. */
import {
  resolveBackend,
  unroutedEndpoint,
  unsupportedAnnotations,
} from '../../../diagnosis/ingress/backends';
import {
  type BackendService,
  trimBackendService,
  type IngressBackend,
} from '../../../diagnosis/ingress/objects';
import { trimSlice } from '../../../diagnosis/objects/slice';
import { keyOf, type Service } from '../../../kube/objects';
import type { Problem } from '../../../model/problem';
import { error, withSeverity, type ProblemOrUnchecked } from '../../check';
import type { ClusterFacts } from '../../cluster/facts';
import type { IngressFacts } from '../../cluster/ingresses';
import type { PodFacts } from '../../cluster/pods';
import { explain } from '../judge';
import type { PathBackend } from '../paths';

/** The proxies use neither DNS nor the pods' primary addresses. */
const NOT_FOR_PROXIES = ['PrimaryAddressesPublished', 'MixedDNSAnswers'];
/** The Ingress's last step stands for these, which only a request can check. */
const PART_OF_REQUESTS = ['DNS', 'Listeners', 'Underlay', 'Firewalls', 'Changes'];

export interface BackendReport {
  /** As `name:port`. */
  readonly service: string;
  /** Absent: the primary one. */
  readonly network?: string;
  readonly backends: readonly PathBackend[];
}

export interface JudgedBackend {
  readonly report: BackendReport;
  readonly results: readonly ProblemOrUnchecked[];
}

/** Judges each of a namespace's backends once, however many routes lead to it. `proxy` is the client. */
export function backendJudge(
  namespace: string,
  { services }: IngressFacts,
  facts: ClusterFacts,
  proxy: PodFacts | undefined,
): (backend: IngressBackend) => JudgedBackend {
  const objectOf = (name: string): Service | undefined => services.get(keyOf({ namespace, name }));
  function judge(backend: IngressBackend): JudgedBackend {
    const { name = '', port: written } = backend.service ?? {};
    const label = backend.service ? `${name}:${written?.name ?? written?.number ?? ''}` : 'a resource';
    const service = objectOf(name);
    const resolved = resolveBackend(backend, () => service && trimBackendService(service));
    if ('reason' in resolved || !service)
      return { report: { service: label, backends: [] }, results: 'reason' in resolved ? [resolved] : [] };
    const unsupported = [
      ...unsupportedAnnotations(resolved.service),
      ...unrouted(resolved.service, facts, proxy),
    ];
    const { report, results } = resolved.service.intent.served
      ? onSecondaryNetwork(service, resolved.port.port, facts, proxy)
      : onPrimaryNetwork(service, resolved.port.name, facts);
    return { report: { service: label, ...report }, results: [...unsupported, ...results] };
  }

  const known = new Map<string, JudgedBackend>();
  return (backend) => {
    const key = JSON.stringify(backend);
    const judged = known.get(key) ?? judge(backend);
    known.set(key, judged);
    return judged;
  };
}

function unrouted(service: BackendService, facts: ClusterFacts, proxy: PodFacts | undefined): Problem[] {
  const { intent } = service;
  const { networks, attachmentFacts, slices } = facts;
  const attachment = proxy?.requested.find(
    (each) => intent.served && networks.keyOf(each) === networks.keyOf(intent.attachment),
  );
  const destinations = attachment && attachmentFacts?.get(attachment)?.ipam.destinations;
  if (!attachment || !destinations) return [];
  const own = (slices.get(keyOf(service)) ?? []).map(trimSlice);
  return [unroutedEndpoint(service, own, { attachment, destinations }) ?? []].flat();
}

interface BackendsFound extends Pick<JudgedBackend, 'results'> {
  readonly report: Omit<BackendReport, 'service'>;
}

function onSecondaryNetwork(
  service: Service,
  port: number,
  facts: ClusterFacts,
  client?: PodFacts,
): BackendsFound {
  const { network, paths, failure, steps } = explain({ service, client, port: String(port) }, facts);
  const backends = paths
    .filter((path) => path.protocol !== 'UDP' && (path.port ?? port) === port)
    .flatMap((path) => path.backends);
  const { name } = service.metadata;
  const ofService = (problem: Problem): Problem => ({
    ...problem,
    cause: `Service ${name}: ${problem.cause}`,
  });
  return {
    report: { network, backends },
    results: failure
      ? [withSeverity('error', ofService(failure))]
      : steps.flatMap((step) => [
          ...step.problems.filter(({ reason }) => !NOT_FOR_PROXIES.includes(reason)).map(ofService),
          ...(PART_OF_REQUESTS.includes(step.name) ? [] : step.unchecked),
        ]),
  };
}

function onPrimaryNetwork(
  { metadata, spec }: Service,
  portName: string,
  { slices }: ClusterFacts,
): BackendsFound {
  const backends = (slices.get(keyOf(metadata)) ?? []).flatMap(({ ports, endpoints }) => {
    const port = ports?.find(({ name = '' }) => name === portName)?.port;
    // The server writes an empty list as null.
    return (port && Array.isArray(endpoints) ? endpoints : []).map(
      ({ addresses, conditions, targetRef, nodeName }): PathBackend => {
        const state = conditions?.terminating
          ? 'terminating'
          : conditions?.ready === false
            ? 'not ready'
            : 'ready';
        return {
          address: addresses[0] ?? '',
          port,
          pod: targetRef?.name,
          node: nodeName,
          state,
          used: state === 'ready',
        };
      },
    );
  });
  const isServed = spec?.type === 'ExternalName' || backends.some(({ used }) => used);
  const cure = `See "kubectl -n ${metadata.namespace} describe service ${metadata.name}"`;
  return {
    report: { backends },
    results: isServed
      ? []
      : [error('NoReadyBackends', `Service ${metadata.name} has no ready backend`, cure)],
  };
}
