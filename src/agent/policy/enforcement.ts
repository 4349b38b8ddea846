import type { Counter } from 'prom-client';
import { keyOf } from '../../kube/objects';
import { type Resource, Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { Problem } from '../../model/problem';
import { readDrops } from '../../proxy/nftables/policy/drops';
import type { DropCounts } from '../../proxy/nftables/policy/tables';
import { FILTER_KINDS } from '../../proxy/policy/filter';
import type { AgentContext } from '../context';
import type { Sandbox } from '../pods/sandbox';
import type { SandboxManager } from '../pods/sandbox-manager';
import { isSamePod } from '../view/local-pod';
import type { PolicyCacheChange } from './policy-cache';

/** However many policies select a pod, it makes Events on this many. */
const MAX_WARNED = 32;

/** Has pods planned anew when their policies change, counts their drops, and tells where a policy doesn't hold. */
export class PolicyEnforcement {
  readonly #queue: WorkQueue;
  readonly #drops: Counter<'by'>;
  readonly #counted = new WeakMap<Sandbox, DropCounts>();
  readonly #unenforced = new Map<string, Sandbox>();

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
  ) {
    this.#queue = new WorkQueue(context, { name: 'policy-events', concurrency: 1 });
    const help = 'Packets that a policy, or the visibility of a Service, kept from or in a pod of this node.';
    this.#drops = context.metrics.counter('policy_drops_total', help, ['by'], () => {
      for (const sandbox of sandboxManager.sandboxes()) this.#count(sandbox);
    });
    for (const by of FILTER_KINDS) this.#drops.inc({ by }, 0);
    context.policies.onChange((change) => this.#follow(change));
    sandboxManager.onChange((sandbox) => this.#note(sandbox));
    sandboxManager.onAudit((sandbox) => {
      this.#note(sandbox);
      this.#count(sandbox);
      return Promise.resolve();
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#warn(key, running), signal);
  }

  #follow({ namespaces, pods, groups }: PolicyCacheChange): void {
    for (const sandbox of this.sandboxManager.sandboxes()) {
      const pod = sandbox.records[0]?.pod;
      const { peerKeys } = sandbox;
      // New rules come with all their elements, in every pod of the namespace.
      if (pod && namespaces.has(pod.namespace)) this.sandboxManager.updateAlone(sandbox);
      else if (pod && pods.has(keyOf(pod))) this.sandboxManager.update(sandbox);
      else if (peerKeys && [...groups].some((key) => peerKeys.has(key))) this.sandboxManager.update(sandbox);
    }
  }

  /** The kernel's counts begin again when a pod loses its last policy, or its table is removed. */
  #count(sandbox: Sandbox): void {
    const { netns, peerKeys } = sandbox;
    const [before, counts] = [this.#counted.get(sandbox), netns && peerKeys ? readDrops(netns) : {}];
    this.#counted.set(sandbox, counts);
    for (const by of FILTER_KINDS) {
      const [old, now] = [before?.[by] ?? 0, counts[by] ?? 0];
      this.#drops.inc({ by }, now < old ? now : now - old);
    }
  }

  #note(sandbox: Sandbox): void {
    if (sandbox.unenforced.length === 0) return;
    this.#unenforced.set(sandbox.containerId, sandbox);
    this.#queue.add(sandbox.containerId);
  }

  /** One that fails is noted again by the next audit. */
  async #warn(key: string, signal: AbortSignal): Promise<void> {
    const { caches, events } = this.context;
    const sandbox = this.#unenforced.get(key);
    this.#unenforced.delete(key);
    const reference = sandbox?.records[0]?.pod;
    const pod = reference && caches.pods.get(keyOf(reference));
    if (!sandbox || !pod || !isSamePod(reference, pod)) return;
    const warnOn = async (
      resource: Resource,
      name: string,
      uid: string | undefined,
      problem: Problem,
    ): Promise<void> => {
      const cause = `Pod ${pod.name} ${problem.cause}`;
      if (uid)
        await events.warn(resource, { namespace: pod.namespace, name, uid }, { ...problem, cause }, signal);
    };
    for (const { problem, policies, services } of sandbox.unenforced) {
      await events.warn(Resources.pods, pod, { ...problem, cause: `The pod ${problem.cause}` }, signal);
      for (const name of policies.slice(0, MAX_WARNED))
        await warnOn(Resources.policies, name, caches.policies.get(keyOf({ ...pod, name }))?.uid, problem);
      for (const name of services.slice(0, MAX_WARNED))
        await warnOn(Resources.services, name, caches.targeting.get(keyOf({ ...pod, name }))?.uid, problem);
    }
  }
}
