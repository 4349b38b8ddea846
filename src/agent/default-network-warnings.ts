import { EVENT_REFRESH_MS } from '../kube/events';
import { Resources } from '../kube/resources';
import { WorkQueue } from '../kube/work-queue';
import { quote } from '../model/mistake';
import { Annotation } from '../model/names';
import { objectsInJson } from '../model/typed-json';
import type { AgentContext } from './context';
import type { Installation } from './installation';
import type { LocalPod } from './pods';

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
    const wanted = pod?.defaultNetwork?.trim();
    if (!pod || !wanted || pod.ending || !this.installation.attaches || wasAttachedByMultus(pod)) return;
    const mistake = {
      reason: 'DefaultNetworkIgnored',
      cause: `The annotation ${Annotation.DefaultNetwork}: ${quote(wanted)} is ignored, and the pod is on the cluster's primary network: Byway attaches on this node, and only Multus can replace that network`,
      cure: `Remove it and ask for the network in ${Annotation.Networks}, with "default-route" if the pod is to route by it, or run the pod on a node with Multus`,
    };
    await this.context.events.warn(Resources.pods, pod, mistake, signal);
    this.#queue.addAfter(key, EVENT_REFRESH_MS);
  }
}

/** The pod is older than the node's change to Byway. A config's own name, which Byway reports, has no slash. */
function wasAttachedByMultus({ networkStatus }: LocalPod): boolean {
  return objectsInJson(networkStatus).some(
    (entry) => entry.default === true && String(entry.name).includes('/'),
  );
}
