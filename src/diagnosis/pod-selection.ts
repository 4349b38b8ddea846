import { matches, type Labels, type Selector } from '../model/selector';
import type { ServiceInfo } from './objects/service';

/** An unreadable selector may have meant any pod of the namespace. */
export function selectorOf({ intent }: ServiceInfo): Selector | undefined {
  if (!intent.served || intent.backends.from === 'slices') return undefined;
  return intent.backends.from === 'unreadable-annotation' ? [] : intent.backends.selector;
}

export function selects(service: ServiceInfo, pod: { readonly labels: Labels }): boolean {
  const selector = selectorOf(service);
  return selector !== undefined && matches(selector, pod.labels);
}

/**
 * Of the pods that a Service `selects`, those that may be its backends. A typo in a live Service's selector
 * shouldn't take it down, so while that is unreadable they are the pods that it has published.
 */
export function eligiblePods<Pod extends { readonly uid: string }>(
  { intent }: ServiceInfo,
  selected: readonly Pod[],
  publishedUids: () => Iterable<string>,
): readonly Pod[] {
  if (!intent.served || intent.backends.from !== 'unreadable-annotation') return selected;
  const published = new Set(publishedUids());
  return selected.filter(({ uid }) => published.has(uid));
}
