import { isNamespaceGone } from '../../kube/api-error';
import type { Draft, EndpointSlice } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import type { SliceInfo } from '../../diagnosis/objects/slice';
import type { ControllerContext } from '../context';
import type { SlicePlan } from './slice-plan';

/** Carries out plans, and shows the cache each write at once so that the next plan starts from it. */
export class SliceWriter {
  readonly #context: ControllerContext;
  readonly #writes;

  constructor(context: ControllerContext) {
    this.#context = context;
    this.#writes = context.metrics.counter('slice_writes_total', 'EndpointSlices written.', ['verb']);
  }

  async apply({ first, second, remove }: SlicePlan, signal: AbortSignal): Promise<void> {
    for (const draft of [...first, ...second]) await this.#write(draft, signal);
    await this.remove(remove, signal);
  }

  async remove(slices: readonly SliceInfo[], signal: AbortSignal): Promise<void> {
    const { client, caches } = this.#context;
    for (const slice of slices) {
      // The version too, since whoever has just changed its managed-by label has made it theirs.
      await client.delete(
        Resources.slices,
        { ...slice, resourceVersion: slice.ours?.resourceVersion },
        signal,
      );
      if (!slice.ours?.metadata.finalizers) caches.slices.deleted(slice);
      this.#writes.inc({ verb: 'delete' });
    }
  }

  async #write(draft: Draft<EndpointSlice>, signal: AbortSignal): Promise<void> {
    const { client, caches } = this.#context;
    const verb = draft.metadata.resourceVersion === undefined ? 'create' : 'replace';
    try {
      caches.slices.wrote(await client[verb](Resources.slices, draft, signal));
      this.#writes.inc({ verb });
    } catch (error) {
      if (verb === 'replace' || !isNamespaceGone(error)) throw error;
    }
  }
}
