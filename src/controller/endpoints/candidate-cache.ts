import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { ControllerCaches } from '../caches/caches';
import type { PodInfo } from '../../diagnosis/objects/pod';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import {
  desiredEndpointsOf,
  type BackendCandidate,
  type DesiredEndpoint,
} from '../../diagnosis/desired-endpoints';

type CandidateEndpoints = BackendCandidate & { readonly endpoints: readonly DesiredEndpoint[] };

/** Remembers what each pod gives each Service, so that one pod's change doesn't remake a thousand endpoints. */
export class CandidateCache {
  readonly #caches: ControllerCaches;
  #known = new WeakMap<ServiceInfo, WeakMap<PodInfo, CandidateEndpoints>>();

  constructor(caches: ControllerCaches) {
    this.#caches = caches;
    caches.onNetworksChange(() => (this.#known = new WeakMap()));
  }

  of(service: ServiceInfo, attachment: AttachmentName, pods: readonly PodInfo[]): CandidateEndpoints[] {
    const { networks, nodes } = this.#caches;
    const network = networks.keyOf(attachment);
    const known = this.#known.get(service) ?? new WeakMap<PodInfo, CandidateEndpoints>();
    this.#known.set(service, known);
    return pods.map((pod) => {
      const node = nodes.get(pod.nodeName ?? '');
      const earlier = known.get(pod);
      if (earlier && earlier.node === node) return earlier;
      const candidate = {
        pod,
        node,
        links: pod.links.filter((link) => networks.keyOf(link.attachment) === network),
      };
      const result = { ...candidate, endpoints: desiredEndpointsOf(service, candidate) };
      known.set(pod, result);
      return result;
    });
  }
}
