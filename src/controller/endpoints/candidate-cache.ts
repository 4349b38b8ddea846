import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { Caches } from '../caches/caches';
import type { PodInfo } from '../../diagnosis/objects/pod';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { membersOf, type BackendCandidate, type DesiredEndpoint } from '../../diagnosis/desired-endpoints';

type Assessed = BackendCandidate & { readonly members: readonly DesiredEndpoint[] };

/** Remembers what each pod gives each Service, so that one pod's change doesn't remake a thousand endpoints. */
export class Candidates {
  readonly #caches: Caches;
  #known = new WeakMap<ServiceInfo, WeakMap<PodInfo, Assessed>>();

  constructor(caches: Caches) {
    this.#caches = caches;
    caches.onNetworksChange(() => (this.#known = new WeakMap()));
  }

  of(service: ServiceInfo, attachment: AttachmentName, pods: readonly PodInfo[]): Assessed[] {
    const { networks, nodes } = this.#caches;
    const network = networks.keyOf(attachment);
    const known = this.#known.get(service) ?? new WeakMap<PodInfo, Assessed>();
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
      const assessed = { ...candidate, members: membersOf(service, candidate) };
      known.set(pod, assessed);
      return assessed;
    });
  }
}
