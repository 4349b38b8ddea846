import type { Node } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { type AddressHolder, podKeyOf } from '../../model/api/pod-address';
import type { ScheduledPod } from '../caches/scheduled-pods';
import { type IpamContext, readPod } from './context';

const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';
/** A node's own agent has released a deleted pod's addresses by then. Taints are not watched, so it is also their period. */
const CHECK_MS = 2000;

/**
 * Releases the addresses of pods that are gone from a node that is too. A node that is only out of reach may still
 * run a pod that was deleted by force, so it takes an administrator's word: the Node deleted, or out of service.
 */
export class DeadNodeReleaser {
  readonly #queue: WorkQueue;
  readonly #byNode;

  constructor(private readonly context: IpamContext) {
    const { podAddresses, scheduledPods, nodes } = context.caches;
    this.#queue = new WorkQueue(context, { name: 'dead-nodes', concurrency: 2 });
    this.#byNode = podAddresses.index(({ holders }) => holders.map(({ node }) => node));
    const mark = (node: string): void => {
      if (this.#byNode.get(node).size > 0) this.#queue.addAfter(node, CHECK_MS);
    };
    podAddresses.onChange((_before, after) => after?.holders.forEach(({ node }) => mark(node)));
    scheduledPods.onChange(
      (before, after) => before && before.runtimeUid !== after?.runtimeUid && mark(before.nodeName),
    );
    nodes.onChange((_before, after, name) => after ?? mark(name));
  }

  run(signal: AbortSignal): Promise<void> {
    for (const node of this.#byNode.terms()) this.#queue.add(node);
    return this.#queue.run((node) => this.#release(node, signal), signal);
  }

  async #release(node: string, signal: AbortSignal): Promise<void> {
    const { caches, client, addresses, log } = this.context;
    const withoutPod = [...this.#byNode.get(node)].flatMap((object) =>
      object.holders
        .filter(
          (holder) => holder.node === node && !isHolder(caches.scheduledPods.get(podKeyOf(holder)), holder),
        )
        .map((holder) => ({ object, holder })),
    );
    if (withoutPod.length === 0) return;
    this.#queue.addAfter(node, CHECK_MS);
    const state = await client.get(Resources.nodes, { name: node }, signal);
    for (const { object, holder } of withoutPod) {
      if (!mayRelease(holder, state, caches.agentLeaseOf(node) !== undefined)) continue;
      const { namespace, pod: name } = holder;
      if (namespace && name && isHolder(await readPod(this.context, { namespace, name }, signal), holder))
        continue;
      await addresses.release(object, holder, signal);
      log.info({ address: object.name, node }, "released an address in place of its node's agent");
    }
  }
}

function mayRelease({ uid, adopted }: AddressHolder, node: Node | undefined, hasAgent: boolean): boolean {
  if (node === undefined) return true;
  const isReady = node.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  // No agent will release what was adopted on a node that never had one. Its kubelet ends a deleted pod.
  if (isReady) return adopted === true && !hasAgent;
  // A tainted node may come back, and start its static pods unasked. Their UIDs are hashes, without dashes.
  return uid.includes('-') && (node.spec?.taints ?? []).some(({ key }) => key === OUT_OF_SERVICE);
}

function isHolder(pod: ScheduledPod | undefined, { uid, node }: AddressHolder): boolean {
  return pod?.runtimeUid === uid && pod.nodeName === node;
}
