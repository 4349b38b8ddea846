import type { SizedService } from '../model/service/limits';
import { slicesInUse } from '../model/service/slices-in-use';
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
  const used = slicesInUse({ hasSelector: intent.backends.from !== 'slices' }, usable);
  const size = {
    ports: ports.length,
    backends: used.reduce((sum, { backends = 0 }) => sum + backends, 0),
    sourceRanges: sourceRangeCount,
  };
  return { createdAt: service.createdAt, size };
}
