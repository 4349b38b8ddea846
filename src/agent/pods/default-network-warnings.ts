import { defaultNetworkIgnored } from '../../diagnosis/default-network';
import { EVENT_REFRESH_MS } from '../../kube/events';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { AgentContext } from '../context';
import type { Installation } from '../installation';

/** Tells the owner of a pod that asks for another primary network, on a node where Byway attaches. */
export class DefaultNetworkWarnings {
  readonly #queue: WorkQueue;

  constructor(
    private readonly context: AgentContext,
    private readonly installation: Installation,
  ) {
    const { pods } = context.caches;
    this.#queue = new WorkQueue(context, { name: 'default-network', concurrency: 1 });
    pods.onChange((_before, after, key) => {
      if (after?.defaultNetwork) this.#queue.add(key);
    });
    installation.onAttachesChange(() => {
      for (const [key, pod] of pods.entries()) if (pod.defaultNetwork) this.#queue.add(key);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#warn(key, running), signal);
  }

  async #warn(key: string, signal: AbortSignal): Promise<void> {
    const pod = this.context.caches.pods.get(key);
    if (!pod || pod.ending || !this.installation.attaches) return;
    const problem = defaultNetworkIgnored(pod.defaultNetwork, pod.networkStatus);
    if (problem === undefined) return;
    await this.context.events.warn(Resources.pods, pod, problem, signal);
    this.#queue.addAfter(key, EVENT_REFRESH_MS);
  }
}
