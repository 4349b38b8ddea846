import { isDeepStrictEqual } from 'node:util';
import { type NetworkTargets, targetsByNetwork } from '../../diagnosis/visibility';
import type { ControllerCaches } from '../caches/caches';

/** Answers which ports a namespace's Services target, and tells `changed` when an answer may differ. */
export function followTargets(
  caches: ControllerCaches,
  changed: (namespace: string) => void,
): (namespace: string) => NetworkTargets {
  const isRestricted = (namespace: string): boolean => caches.restrictedByNamespace.get(namespace).size > 0;
  caches.services.onChange((before, after) => {
    if (isDeepStrictEqual([before?.intent, before?.ports], [after?.intent, after?.ports])) return;
    const namespace = (after ?? before)?.namespace ?? '';
    if (isRestricted(namespace) || (before?.intent.served && before.intent.visibility)) changed(namespace);
  });
  caches.slices.onChange((before, after) => {
    for (const slice of [before, after])
      if (slice?.written && isRestricted(slice.namespace)) changed(slice.namespace);
  });
  caches.onNetworksChange(() => [...caches.restrictedByNamespace.terms()].forEach((name) => changed(name)));
  return (namespace) =>
    targetsByNetwork(
      isRestricted(namespace) ? caches.servicesByNamespace.get(namespace) : [],
      caches.networks,
      (key) => [...caches.slicesByService.get(key)].flatMap(({ written }) => written ?? []),
    );
}
