import { FAMILIES } from '../../model/address';
import { splitAttachmentName, type AttachmentName } from '../../model/attachment-name';
import type { Mistake } from '../../model/mistake';
import { Annotation, KUBERNETES_SLICE_MANAGER } from '../../model/names';
import type { CachedPod } from '../caches/pods';
import type { CachedService } from '../caches/services';
import type { CachedSlice } from '../caches/slices';
import type { Candidate } from './members';

const MIRRORING_MANAGER = 'endpointslicemirroring-controller.k8s.io';

export function networkNotFound(attachment: AttachmentName): Mistake {
  const { namespace, name } = splitAttachmentName(attachment);
  return {
    reason: 'NetworkNotFound',
    cause: `There is no NetworkAttachmentDefinition ${name} in namespace ${namespace}`,
    cure: `Create it, or correct the annotation ${Annotation.ServiceNetwork}; one in another namespace is written namespace/name`,
  };
}

export function networkNotAllowed({ namespace }: CachedService, podNetwork: string): Mistake {
  return {
    reason: 'NetworkNotAllowed',
    cause: `PodNetwork ${podNetwork} doesn't let namespace ${namespace} publish Services`,
    cure: "Ask an administrator to label the namespace to match the PodNetwork's serviceNamespaceSelector",
  };
}

/** Names one pod for each kind of fault: the oldest, which pods that are merely starting can't displace. */
export function podFaults(attachment: AttachmentName, candidates: readonly Candidate[]): Mistake[] {
  const faulty = candidates.filter((each) => !hasAddress(each) && !each.pod.terminating);
  const oldest = (test: (candidate: Candidate) => boolean): CachedPod[] =>
    faulty
      .filter(test)
      .map(({ pod }) => pod)
      .sort((a, b) => (a.createdAt + a.name < b.createdAt + b.name ? -1 : 1))
      .slice(0, 1);
  const fault = (reason: string, pod: CachedPod, problem: string, cure: string): Mistake => ({
    reason,
    subject: attachment,
    cause: `Selected pods, such as ${pod.name}, are left out: ${problem}`,
    cure,
  });
  return [
    ...oldest(({ pod }) => pod.garbled !== undefined).map((pod) =>
      fault(
        'InvalidNetworkStatus',
        pod,
        `the annotation ${Annotation.NetworkStatus} can't be read, as ${pod.garbled ?? ''}`,
        'Recreate the pods, and let nothing else write that annotation',
      ),
    ),
    ...oldest(({ pod, links }) => pod.garbled === undefined && links.length === 0).map((pod) =>
      fault(
        'PodsNotOnNetwork',
        pod,
        `their network-status shows no interface on ${attachment}`,
        `Add ${attachment} to their annotation ${Annotation.Networks} and recreate them; if it is there, check their node's agent`,
      ),
    ),
    ...oldest(({ links }) => links.length > 0).map((pod) =>
      fault(
        'PodsWithoutAddress',
        pod,
        `their interface on ${attachment} has no usable address`,
        'Give the attachment an IPAM plugin, or the pods an address',
      ),
    ),
  ];
}

export function missingFamilies(
  service: CachedService,
  attachment: AttachmentName,
  candidates: readonly Candidate[],
): Mistake[] {
  if (!candidates.some(hasAddress)) return [];
  const missing = service.families.filter(
    (family) => !candidates.some(({ links }) => links.some((link) => link[family])),
  );
  // A headless Service without spec.selector gets both families unasked, and a spare one does no harm.
  if (service.headless && missing.length < service.families.length) return [];
  return missing.map((family) => ({
    reason: 'FamilyNotOnNetwork',
    cause: `The Service has no ${family} backends, as its pods have no ${family} address on ${attachment}`,
    cure: `Add an ${family} range to the attachment, or take ${family} out of spec.ipFamilies`,
  }));
}

/** Kubernetes keeps what it published for `spec.selector` after that is removed, and DNS goes on serving it. */
export function leftovers(
  { namespace, name, headless, intent }: CachedService,
  slices: readonly CachedSlice[],
): Mistake[] {
  if (!headless || !intent.served || intent.backends.from !== 'annotation') return [];
  const named = (manager: string): string[] =>
    slices.filter((slice) => slice.manager === manager).map((slice) => `endpointslice/${slice.name}`);
  // Mirrored slices go with the Endpoints object.
  const objects = [`endpoints/${name}`, ...named(KUBERNETES_SLICE_MANAGER).sort()];
  if (objects.length === 1 && named(MIRRORING_MANAGER).length === 0) return [];
  return [
    {
      reason: 'LeftoverEndpoints',
      subject: name,
      cause:
        'DNS still answers with primary addresses, from objects that Kubernetes made for spec.selector and left behind',
      cure: `Delete them with "kubectl -n ${namespace} delete --ignore-not-found ${objects.join(' ')}"`,
    },
  ];
}

export function slicesRefused(message: string): Mistake {
  return {
    reason: 'SlicesRefused',
    subject: '',
    cause: `The Service's backends are out of date: ${message}`,
    cure: 'Lift the quota or admission policy that refuses its EndpointSlices',
  };
}

function hasAddress({ links }: Candidate): boolean {
  return links.some((link) => FAMILIES.some((family) => link[family]));
}
