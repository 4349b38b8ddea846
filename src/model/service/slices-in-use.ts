/** Which of a Service's EndpointSlices count. Pure. */
import { LEGACY_SLICE_MANAGER, MANAGER } from '../api/names';

/** `legacy`: multus-service. */
export type SliceAuthor = 'byway' | 'legacy' | 'user';

export function authorOf(manager: string | undefined): SliceAuthor {
  return manager === MANAGER ? 'byway' : manager === LEGACY_SLICE_MANAGER ? 'legacy' : 'user';
}

export function slicesInUse<T extends { readonly author?: SliceAuthor }>(
  { hasSelector }: { readonly hasSelector: boolean },
  slices: readonly T[],
): T[] {
  const by = (wanted: SliceAuthor): T[] => slices.filter(({ author }) => author === wanted);
  if (!hasSelector) return by('user');
  // Our controller writes at least a placeholder. Until it has, multus-service's slices keep traffic flowing.
  const ours = by('byway');
  return ours.length > 0 ? ours : by('legacy');
}
