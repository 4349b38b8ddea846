import { trimPod, type CachedPod } from '../../controller/caches/pods';
import type { Pod } from '../../kube/objects';
import type { AttachmentName } from '../../model/attachment-name';
import { describeError } from '../../model/errors';
import { Annotation } from '../../model/names';
import { parseNetworksAnnotation } from '../../model/networks-annotation';
import type { Labels } from '../../model/selector';

export interface PodFacts {
  readonly namespace: string;
  readonly name: string;
  readonly labels: Labels;
  readonly nodeName?: string;
  readonly phase: string;
  readonly hostNetwork: boolean;
  /** Each as `8080/TCP`. */
  readonly declaredPorts: readonly string[];
  readonly requested: readonly AttachmentName[];
  /** Why its networks annotation can't be read, if it can't. */
  readonly badRequest?: string;
  /** The pod as the controller sees it. Absent until it has a sandbox, and once it has finished. */
  readonly running?: CachedPod;
}

export function readPod(pod: Pod): PodFacts {
  const { metadata, spec, status } = pod;
  const phase = status?.phase ?? 'Pending';
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    labels: metadata.labels ?? {},
    nodeName: spec?.nodeName,
    phase,
    hostNetwork: spec?.hostNetwork ?? false,
    declaredPorts: [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])]
      .flatMap(({ ports = [] }) => ports)
      .map(({ containerPort, protocol = 'TCP' }) => `${containerPort}/${protocol}`),
    ...requestOf(pod),
    running: phase === 'Succeeded' || phase === 'Failed' ? undefined : trimPod(pod),
  };
}

function requestOf({ metadata }: Pod): Pick<PodFacts, 'requested' | 'badRequest'> {
  try {
    const requests = parseNetworksAnnotation(metadata.annotations?.[Annotation.Networks], metadata.namespace);
    return { requested: requests.map(({ attachment }) => attachment) };
  } catch (error) {
    return { requested: [], badRequest: describeError(error) };
  }
}
