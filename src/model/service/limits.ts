/** How large Services may be. Every pod on a network holds its Services, so one tenant's size is everyone's cost. */
import type { Problem } from '../problem';

export interface ServiceSize {
  readonly ports: number;
  /** Ports times endpoints, summed over the slices in use, and so over both families. */
  readonly backends: number;
  readonly sourceRanges: number;
}

export interface SizedService {
  readonly name: string;
  /** `metadata.creationTimestamp`. */
  readonly createdAt: string;
  readonly size: ServiceSize;
}

export const SERVICE_LIMITS: ServiceSize = { ports: 4096, backends: 250_000, sourceRanges: 1000 };
export const NAMESPACE_LIMITS: ServiceSize = { ports: 20_000, backends: 500_000, sourceRanges: 10_000 };

const MEASURES = ['ports', 'backends', 'sourceRanges'] as const;
const WORDS = { ports: 'ports', backends: 'backends (ports times endpoints)', sourceRanges: 'source ranges' };

/**
 * The Services of one namespace that are refused, by name. Older ones are counted first, and one that is
 * refused counts for nothing.
 */
export function oversizedServices(services: Iterable<SizedService>): Map<string, Problem> {
  const refused = new Map<string, Problem>();
  const total = { ports: 0, backends: 0, sourceRanges: 0 };
  for (const { name, size } of [...services].sort(oldestFirst)) {
    const problem = tooLarge(size) ?? namespaceFull(size, total);
    if (problem) refused.set(name, problem);
    else for (const measure of MEASURES) total[measure] += size[measure];
  }
  return refused;
}

type Dated = Pick<SizedService, 'name' | 'createdAt'>;

export function oldestFirst(a: Dated, b: Dated): number {
  if (a.createdAt !== b.createdAt) return a.createdAt < b.createdAt ? -1 : 1;
  return a.name < b.name ? -1 : 1;
}

function tooLarge(size: ServiceSize): Problem | undefined {
  const measure = MEASURES.find((each) => size[each] > SERVICE_LIMITS[each]);
  return (
    measure && {
      reason: 'ServiceTooLarge',
      dedupKey: measure,
      cause: `Connections to the Service are refused, as it has ${size[measure]} ${WORDS[measure]}, and the limit is ${SERVICE_LIMITS[measure]}`,
      cure: 'Make it smaller, or split it into several Services',
    }
  );
}

function namespaceFull(size: ServiceSize, total: ServiceSize): Problem | undefined {
  const measure = MEASURES.find((each) => total[each] + size[each] > NAMESPACE_LIMITS[each]);
  return (
    measure && {
      reason: 'NamespaceLimitExceeded',
      dedupKey: measure,
      cause: `Connections to the Service are refused, as it would take its namespace to ${total[measure] + size[measure]} ${WORDS[measure]}, and the limit is ${NAMESPACE_LIMITS[measure]}`,
      cure: 'Delete or shrink other Services of the namespace, or move this one to another',
    }
  );
}
