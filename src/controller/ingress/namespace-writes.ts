import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { Annotation } from '../../model/api/names';
import type { Problem } from '../../model/problem';
import type { ControllerCaches } from '../caches/caches';
import { writeRefused } from '../problems';
import type { ProxyObject } from './drafts';
import type { ProxyObjects, StoredProxyObject } from './proxy-objects';

/** Hears what holds up one Ingress, or without a name all that have those proxies. */
export type HoldUpHandler = (problem: Problem, ingress: string | undefined) => void;

/** One round's writes in a namespace. An Ingress keeps its present routes until the new ones can take requests. */
export class NamespaceWrites {
  /** For the caller to throw, so that there is another round. */
  refusal: Error | undefined;
  /** Kinds and names. */
  readonly #wanted = new Set<string>();
  readonly #untouchedGroups = new Set<string>();
  readonly #heldIngresses = new Set<string>();
  /** By name. */
  readonly #unusableServices = new Map<string, Problem>();

  constructor(
    private readonly objects: ProxyObjects,
    private readonly slices: ControllerCaches['slicesByService'],
    private readonly signal: AbortSignal,
  ) {}

  leave(group: string): void {
    this.#untouchedGroups.add(group);
  }

  async write(plan: readonly ProxyObject[], onHoldUp: HoldUpHandler): Promise<void> {
    for (const object of plan) {
      const { resource, draft, backends = [] } = object;
      this.#wanted.add(`${resource.kind}/${draft.metadata.name}`);
      const copyOf = draft.metadata.annotations?.[Annotation.CopyOf];
      if (copyOf !== undefined && this.#heldIngresses.has(copyOf)) continue;
      const [unusable] = backends.flatMap((name) => this.#unusableServices.get(name) ?? []);
      const problem = unusable ?? (await this.#apply(object));
      if (!problem) continue;
      if (copyOf !== undefined) this.#heldIngresses.add(copyOf);
      if (object.isBackend) this.#unusableServices.set(draft.metadata.name, problem);
      else onHoldUp(problem, copyOf);
    }
  }

  async prune(stored: readonly StoredProxyObject[]): Promise<void> {
    const isHeld = ({ copyOf }: StoredProxyObject): boolean =>
      copyOf !== undefined && this.#heldIngresses.has(copyOf);
    // The routes that are kept may lead to any of them.
    const withServicesInUse = new Set(stored.filter(isHeld).map(({ group }) => group));
    for (const object of stored) {
      const { resource, name, group } = object;
      const isInUse = isHeld(object) || (resource === Resources.services && withServicesInUse.has(group));
      if (!isInUse && !this.#wanted.has(`${resource.kind}/${name}`) && !this.#untouchedGroups.has(group))
        await this.objects.delete(object, this.signal);
    }
  }

  /** Resolves to why the object can't be relied on yet. */
  async #apply(object: ProxyObject): Promise<Problem | undefined> {
    const { metadata } = object.draft;
    try {
      await this.objects.apply(object, this.signal);
    } catch (error) {
      const problem = writeRefused(error);
      if (!problem) throw error;
      this.refusal = error as Error;
      return problem;
    }
    if (!object.needsSlices || this.slices.get(keyOf(metadata)).size > 0) return undefined;
    return {
      reason: 'BackendsNotPublished',
      cause: `The Ingress's last change waits for the Service ${metadata.name}, which has no EndpointSlice`,
      cure: "If that lasts, see that Service's Events",
      mayBeTransient: true,
    };
  }
}
