import { isApiError } from '../kube/api-error';
import { keyOf } from '../kube/objects';
import { Resources } from '../kube/resources';
import { WorkQueue } from '../kube/work-queue';
import { Annotation } from '../model/names';
import type { AgentContext } from './context';
import type { Fleet } from './fleet';

/** Writes `network-status` for the pods whose networks Byway attached, and restores it if it is edited. */
export class StatusWriter {
  readonly #queue: WorkQueue;

  constructor(
    private readonly context: AgentContext,
    private readonly fleet: Fleet,
  ) {
    this.#queue = new WorkQueue(context, {
      name: 'network-status',
      concurrency: 4,
      backoff: { firstMs: 50, maxMs: 5000 },
    });
    fleet.onChange(({ records }) => records.forEach(({ pod }) => pod && this.#queue.add(keyOf(pod))));
    context.caches.pods.onChange((before, after, key) => {
      if (after && (before?.uid !== after.uid || before.networkStatus !== after.networkStatus))
        this.#queue.add(key);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#write(key, running), signal);
  }

  async #write(key: string, signal: AbortSignal): Promise<void> {
    const pod = this.context.caches.pods.get(key);
    if (pod === undefined) return;
    const newest = this.fleet
      .recordsOf(pod)
      .findLast(({ phase, networkStatus }) => phase === 'ready' && networkStatus);
    const text = newest && JSON.stringify(newest.networkStatus, undefined, 2);
    if (text === undefined || text === pod.networkStatus) return;
    const { namespace, name, uid } = pod;
    const patch = { metadata: { uid, annotations: { [Annotation.NetworkStatus]: text } } };
    try {
      await this.context.client.patch(
        Resources.pods,
        { namespace, name, subresource: 'status' },
        patch,
        signal,
      );
    } catch (error) {
      if (!isApiError(error, 'NotFound')) throw error;
    }
  }
}
