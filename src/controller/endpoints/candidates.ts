import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { Caches } from '../caches/caches';
import type { CachedPod } from '../caches/pods';
import type { CachedService } from '../caches/services';
import { membersOf, type Candidate, type Member } from './members';

type Assessed = Candidate & { readonly members: readonly Member[] };

/** Remembers what each pod gives each Service, so that one pod's change doesn't remake a thousand endpoints. */
export class Candidates {
  readonly #caches: Caches;
  #known = new WeakMap<CachedService, WeakMap<CachedPod, Assessed>>();

  constructor(caches: Caches) {
    this.#caches = caches;
    caches.onNetworksChange(() => (this.#known = new WeakMap()));
  }

  of(service: CachedService, attachment: AttachmentName, pods: readonly CachedPod[]): Assessed[] {
    const { networks, nodes } = this.#caches;
    const network = networks.keyOf(attachment);
    const known = this.#known.get(service) ?? new WeakMap<CachedPod, Assessed>();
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
