import { isApiError } from '../../kube/api-error';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { addressConditionPatch, formatAddressCondition } from '../../model/api/address-condition';
import { readAllRecords } from '../../state/records';
import type { AgentContext } from '../context';
import type { SandboxManager } from '../pods/sandbox-manager';

/** After the agent's start, the time for a running pod without a record to be adopted. */
const ADOPTION_MS = 15_000;
const NO_ADDRESSES = formatAddressCondition(undefined, []);

/** Empties the address condition of a pod whose sandbox has gone, as IPAM may give its addresses to another. */
export class StaleConditions {
  readonly #queue: WorkQueue;

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
  ) {
    this.#queue = new WorkQueue(context, { name: 'stale-conditions', concurrency: 4 });
    sandboxManager.onChange(({ records }, gone, before) => {
      if (!gone && records.some(({ phase }) => phase === 'ready')) return;
      for (const { pod, phase } of [...before, ...records])
        if (pod && phase === 'ready') this.#queue.add(keyOf(pod));
    });
  }

  run(signal: AbortSignal): Promise<void> {
    const { caches, layout } = this.context;
    const { records } = readAllRecords(layout);
    const recorded = new Set(
      records.flatMap(({ pod, phase }) => (pod && phase === 'ready' ? keyOf(pod) : [])),
    );
    for (const [key, { addressCondition }] of caches.pods.entries())
      if (addressCondition && !recorded.has(key)) this.#queue.addAfter(key, ADOPTION_MS);
    return this.#queue.run((key, running) => this.#clear(key, running), signal);
  }

  /** If that overtakes the write for a new sandbox, `PodAnnotations` restores it. */
  async #clear(key: string, signal: AbortSignal): Promise<void> {
    const pod = this.context.caches.pods.get(key);
    if (!pod?.addressCondition || pod.addressCondition === NO_ADDRESSES || pod.finished) return;
    if (this.sandboxManager.sandboxOf(pod)?.netns) return;
    const { namespace, name, uid } = pod;
    const patch = { metadata: { uid }, status: addressConditionPatch(NO_ADDRESSES) };
    try {
      await this.context.client.patch(
        Resources.pods,
        { namespace, name, subresource: 'status' },
        patch,
        signal,
        'strategic-merge',
      );
    } catch (error) {
      if (!isApiError(error, 'NotFound')) throw error;
    }
  }
}
