import type { ServiceInfo } from '../../diagnosis/objects/service';
import { trimSlice } from '../../diagnosis/objects/slice';
import { keyOf } from '../../kube/objects';
import { LimitTracker } from '../../model/service/limit-tracker';
import type { ClusterFacts } from './facts';
import { measureService } from '../../diagnosis/service-size';

/** Needs all the Services of a namespace, as they share a limit. */
export function judgeLimits(services: readonly ServiceInfo[], slices: ClusterFacts['slices']): LimitTracker {
  const limits = new LimitTracker();
  for (const service of services) {
    const own = (slices.get(keyOf(service)) ?? []).map(trimSlice);
    limits.set(service.namespace, service.name, measureService(service, own));
  }
  limits.settle();
  return limits;
}
