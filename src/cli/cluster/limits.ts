import type { CachedService } from '../../controller/caches/services';
import { trimSlice } from '../../controller/caches/slices';
import { sizeOf } from '../../controller/checks/limits';
import { keyOf } from '../../kube/objects';
import { LimitTracker } from '../../model/service/limit-tracker';
import type { Facts } from './facts';

/** Needs all the Services of a namespace, as they share a limit. */
export function judgeLimits(services: readonly CachedService[], slices: Facts['slices']): LimitTracker {
  const limits = new LimitTracker();
  for (const service of services) {
    const size = sizeOf(service, (slices.get(keyOf(service)) ?? []).map(trimSlice));
    limits.set(service.namespace, service.name, size && { createdAt: service.createdAt, size });
  }
  limits.settle();
  return limits;
}
