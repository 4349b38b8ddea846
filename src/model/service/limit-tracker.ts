import type { Problem } from '../problem';
import { NAMESPACE_LIMITS, oversizedServices, type ServiceSize, type SizedService } from './limits';

interface NamespaceUsage {
  readonly services: Map<string, SizedService>;
  readonly total: Record<keyof ServiceSize, number>;
  refused: ReadonlyMap<string, Problem>;
}

const MEASURES = Object.keys(NAMESPACE_LIMITS) as (keyof ServiceSize)[];

/** Follows which Services are past a limit. In a namespace that has room, a change costs only its own Service's work. */
export class LimitTracker {
  readonly #namespaces = new Map<string, NamespaceUsage>();
  readonly #changed = new Map<string, Set<string>>();

  /** Takes a Service's size, or with `undefined` forgets it. It counts from the next `settle`. */
  set(namespace: string, name: string, service: Omit<SizedService, 'name'> | undefined): void {
    const usage = this.#namespaces.get(namespace) ?? {
      services: new Map<string, SizedService>(),
      total: { ports: 0, backends: 0, sourceRanges: 0 },
      refused: new Map<string, Problem>(),
    };
    this.#namespaces.set(namespace, usage);
    const before = usage.services.get(name);
    for (const measure of MEASURES)
      usage.total[measure] += (service?.size[measure] ?? 0) - (before?.size[measure] ?? 0);
    if (service) usage.services.set(name, { ...service, name });
    else usage.services.delete(name);
    this.#changed.set(namespace, (this.#changed.get(namespace) ?? new Set<string>()).add(name));
  }

  /** Judges what was set. Gives the `namespace/name` of each Service that has become refused, or no longer is. */
  settle(): string[] {
    const flipped = [...this.#changed].flatMap(([namespace, names]) => {
      const usage = this.#namespaces.get(namespace);
      if (usage === undefined) return [];
      const { services, total, refused: before } = usage;
      const isFull = MEASURES.some((measure) => total[measure] > NAMESPACE_LIMITS[measure]);
      const suspects = [...new Set([...names, ...before.keys()])].flatMap((name) => services.get(name) ?? []);
      const after = (usage.refused = oversizedServices(isFull ? services.values() : suspects));
      if (services.size === 0) this.#namespaces.delete(namespace);
      return [...before.keys(), ...after.keys()]
        .filter((name) => before.has(name) !== after.has(name))
        .map((name) => `${namespace}/${name}`);
    });
    this.#changed.clear();
    return flipped;
  }

  refusalOf(namespace: string, name: string): Problem | undefined {
    return this.#namespaces.get(namespace)?.refused.get(name);
  }
}
