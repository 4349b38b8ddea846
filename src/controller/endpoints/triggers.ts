import { keyOf } from '../../kube/objects';
import type { ControllerCaches } from '../caches/caches';
import type { PodInfo } from '../../diagnosis/objects/pod';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import type { SelectorIndex } from './selector-index';

/** Calls `mark` with the key of every Service that a change in the caches may bear on. */
export function markServicesOnChange(
  caches: ControllerCaches,
  selectors: SelectorIndex,
  mark: (key: string) => void,
): void {
  const markAll = (services: Iterable<ServiceInfo>): void => {
    for (const service of services) mark(keyOf(service));
  };
  const markPods = (pods: Iterable<PodInfo | undefined>): void => {
    for (const pod of pods) if (pod) markAll(selectors.servicesOf(pod));
  };
  const podsByNode = caches.pods.index(({ nodeName }) => (nodeName ? [nodeName] : []));

  caches.services.onChange((_before, _after, key) => mark(key));
  caches.pods.onChange((before, after) => markPods([before, after]));
  caches.nodes.onChange((_before, _after, name) => markPods(podsByNode.get(name)));
  caches.attachments.onChange((_before, _after, key) => markAll(caches.servicesByAttachment.get(key)));
  caches.onNetworksChange(() => markAll(caches.services.values()));
  caches.slices.onChange((before, after) => {
    for (const slice of [before, after]) {
      if (!slice?.serviceName) continue;
      const key = keyOf({ namespace: slice.namespace, name: slice.serviceName });
      if (slice.ours ?? caches.services.get(key)) mark(key);
    }
  });
}
