import { LEGACY_SLICE_MANAGER, MANAGER } from '../model/api/names';
import type { SizedService } from '../model/service/limits';
import type { ServiceInfo } from './objects/service';
import type { SliceInfo } from './objects/slice';

/** What an agent counts for a Service, or `undefined` for one that needs no rules. */
export function measureService(
  service: ServiceInfo,
  slices: Iterable<SliceInfo>,
): Omit<SizedService, 'name'> | undefined {
  const { intent, clusterIPs, ports, sourceRangeCount } = service;
  if (!intent.served || clusterIPs.length === 0) return undefined;
  const usable = [...slices].filter(({ backends }) => backends !== undefined);
  const author = usable.some(({ manager }) => manager === MANAGER) ? MANAGER : LEGACY_SLICE_MANAGER;
  const used = usable.filter(({ manager }) =>
    intent.backends.from === 'slices'
      ? manager !== MANAGER && manager !== LEGACY_SLICE_MANAGER
      : manager === author,
  );
  const size = {
    ports: ports.length,
    backends: used.reduce((sum, { backends = 0 }) => sum + backends, 0),
    sourceRanges: sourceRangeCount,
  };
  return { createdAt: service.createdAt, size };
}
