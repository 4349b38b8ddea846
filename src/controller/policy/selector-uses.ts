import { isDeepStrictEqual } from 'node:util';
import type { PeerPod } from '../../diagnosis/objects/peer-pod';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { Index } from '../../kube/store';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { DMZ_PODS, type PeerSelector, podsOfNamespace, selectsPeer } from '../../model/policy/peer-selector';
import { DIRECTIONS, isPortName, namedPortSelectors, type Policy } from '../../model/policy/policy';
import type { ControllerCaches } from '../caches/caches';
import { lookUp, rarestTerms, termsOf } from '../caches/label-terms';

/** What one namespace's policies and restricted Services need of one selector. */
export interface SelectorUse {
  readonly namespace: string;
  readonly selector: PeerSelector;
  readonly attachments: Set<AttachmentName>;
  /** The names of the ports that are looked up on its pods. */
  readonly ports: Set<string>;
}

/** No namespace has this name. */
const ANY_NAMESPACE = '*';

/** Which selectors match a pod, and the reverse. */
export class SelectorUses {
  readonly #pods: Index<PeerPod>;
  readonly #filedUnder = new WeakMap<SelectorUse, readonly string[]>();
  readonly #uses: Index<SelectorUse> = new Index((use) => this.#filedUnder.get(use) ?? []);
  readonly #byNamespace = new Map<string, ReadonlyMap<string, SelectorUse>>();

  constructor(private readonly caches: Pick<ControllerCaches, 'peerPods' | 'namespaces'>) {
    this.#pods = caches.peerPods.index(termsOfPod);
  }

  get isEmpty(): boolean {
    return this.#byNamespace.size === 0;
  }

  podsIn(namespace: string): ReadonlySet<PeerPod> {
    return this.#pods.get(namespace);
  }

  of(pod: PeerPod): SelectorUse[] {
    return lookUp(this.#uses, termsOfPod(pod)).filter((use) => this.#selects(use, pod));
  }

  /** Replaces a namespace's, and gives the pods for which that changes anything. */
  set(namespace: string, policies: readonly Policy[], services: Iterable<ServiceInfo>): Set<PeerPod> {
    const before = this.#byNamespace.get(namespace);
    const after = usesOf(namespace, policies, services);
    const changed = new Set<PeerPod>();
    for (const id of new Set([...(before?.keys() ?? []), ...after.keys()])) {
      const [old, next] = [before?.get(id), after.get(id)];
      const use = next ?? old;
      if (old && isDeepStrictEqual(old, next)) after.set(id, old);
      else if (use) {
        if (next) this.#filedUnder.set(next, termsOfUse(next, this.#uses));
        this.#uses.update(old, next);
        for (const pod of lookUp(this.#pods, termsOfUse(use, this.#pods)))
          if (this.#selects(use, pod)) changed.add(pod);
      }
    }
    if (after.size > 0) this.#byNamespace.set(namespace, after);
    else this.#byNamespace.delete(namespace);
    return changed;
  }

  #selects({ selector }: SelectorUse, pod: PeerPod): boolean {
    return selectsPeer(selector, pod, this.caches.namespaces.get(pod.namespace)?.labels);
  }
}

function termsOfPod({ namespace, labels }: PeerPod): string[] {
  return [...termsOf(namespace, labels), ...termsOf(ANY_NAMESPACE, labels)];
}

function termsOfUse<T>({ selector: { namespaces, pods } }: SelectorUse, index: Index<T>): readonly string[] {
  return rarestTerms(typeof namespaces === 'string' ? namespaces : ANY_NAMESPACE, pods, index);
}

function usesOf(
  namespace: string,
  policies: readonly Policy[],
  services: Iterable<ServiceInfo>,
): Map<string, SelectorUse> {
  const uses = new Map<string, SelectorUse>();
  const add = (
    selector: PeerSelector,
    attachments: readonly AttachmentName[],
    ports: readonly string[] = [],
  ): void => {
    const use = uses.get(selector.id) ?? { namespace, selector, attachments: new Set(), ports: new Set() };
    uses.set(selector.id, use);
    for (const attachment of attachments) use.attachments.add(attachment);
    for (const port of ports) use.ports.add(port);
  };
  for (const policy of policies) {
    for (const rule of DIRECTIONS.flatMap((direction) => policy[direction] ?? []))
      for (const selector of rule.peers?.selectors ?? []) add(selector, policy.attachments);
    for (const rule of policy.egress ?? []) {
      const names = rule.ports?.filter(isPortName).map(({ name }) => name) ?? [];
      for (const selector of names.length > 0 ? namedPortSelectors(rule) : [])
        add(selector, policy.attachments, names);
    }
  }
  for (const { intent } of services) {
    if (!intent.served || !intent.visibility) continue;
    add(podsOfNamespace(namespace), [intent.attachment]);
    if (intent.visibility === 'dmz') add(DMZ_PODS, [intent.attachment]);
  }
  return uses;
}
