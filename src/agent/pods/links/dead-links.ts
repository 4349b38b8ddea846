import { keyOf } from '../../../kube/objects';
import { Resources } from '../../../kube/resources';
import { WorkQueue } from '../../../kube/work-queue';
import { isDead, type LinkReport } from '../../../model/api/pod-report';
import { type Problem, quote } from '../../../model/problem';
import type { AgentContext } from '../../context';
import type { Sandbox } from '../sandbox';
import type { SandboxManager } from '../sandbox-manager';
import { keyOfLink } from './report';
import type { LinkWatcher } from './watcher';

/** A physical device takes a moment to find its carrier. */
const YOUNG_POD_MS = 3000;
/** A link is down for a moment while it is renamed. */
const RENAME_MS = 150;
/** Multus removes a link first, and takes it out of `network-status` afterwards. */
const UNPLUG_MS = 3000;
/** Keeps the Event in view. */
const REPEAT_MS = 60_000;

/** Tells a pod's owner of a link that has lost its carrier, is down, is gone or has lost its addresses. */
export class DeadLinkWarnings {
  readonly #queue: WorkQueue;
  readonly #deadSinceMs = new WeakMap<Sandbox, ReadonlyMap<string, number>>();

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly watcher: LinkWatcher,
  ) {
    this.#queue = new WorkQueue(context, { name: 'link-events', concurrency: 2 });
    watcher.onRead((sandbox) => {
      const before = this.#deadSinceMs.get(sandbox);
      const dead = this.#deadLinksOf(sandbox).map(keyOfLink);
      this.#deadSinceMs.set(
        sandbox,
        new Map(dead.map((key) => [key, before?.get(key) ?? performance.now()])),
      );
      const pod = sandbox.records[0]?.pod;
      if (pod && dead.length > 0) this.#queue.add(keyOf(pod));
    });
    context.caches.pods.onChange((before, after, key) => {
      if (after && before?.uid !== after.uid) this.#queue.add(key);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#warn(key, running), signal);
  }

  #deadLinksOf(sandbox: Sandbox): LinkReport[] {
    return this.watcher.linksOf(sandbox)?.filter(({ state }) => isDead(state)) ?? [];
  }

  async #warn(key: string, signal: AbortSignal): Promise<void> {
    const pod = this.context.caches.pods.get(key);
    const sandbox = pod && !pod.ending ? this.sandboxManager.sandboxOf(pod) : undefined;
    if (pod === undefined || sandbox === undefined || sandbox.isDetached) return;
    for (const link of this.#deadLinksOf(sandbox)) {
      const waitMs = this.#waitMs(sandbox, link);
      this.#queue.addAfter(key, waitMs > 0 ? waitMs : REPEAT_MS);
      if (waitMs <= 0)
        await this.context.events.warn(Resources.pods, pod, problemOf(link, this.context.nodeName), signal);
    }
  }

  #waitMs(sandbox: Sandbox, link: LinkReport): number {
    const deadForMs = performance.now() - (this.#deadSinceMs.get(sandbox)?.get(keyOfLink(link)) ?? 0);
    const newest = sandbox.records.at(-1);
    if (link.state === 'down') return RENAME_MS - deadForMs;
    if (link.state === 'no-address')
      return (newest?.origin === 'attached' ? RENAME_MS : UNPLUG_MS) - deadForMs;
    if (link.state === 'removed') return newest?.origin === 'attached' ? 0 : UNPLUG_MS - deadForMs;
    return YOUNG_POD_MS - (Date.now() - Date.parse(newest?.createdAt ?? '')) || 0;
  }
}

function problemOf({ attachment, interface: ifname, state }: LinkReport, node: string): Problem {
  const [fault, cure] =
    state === 'no-carrier'
      ? [
          'has no carrier',
          `Check the link or bridge that the attachment uses on the node ${node}, and its cable`,
        ]
      : state === 'down'
        ? ['is down', 'Set it up again in the pod, or delete the pod']
        : state === 'no-address'
          ? [
              'has lost its addresses, as happens to IPv6 ones when a link is set down',
              'Delete the pod, or give the interface its addresses again',
            ]
          : [
              'is gone',
              `Check that the attachment's parent link exists on the node ${node}, and delete the pod`,
            ];
  const effect = "so the pod neither backs nor reaches that network's Services by it";
  return {
    reason: 'InterfaceDown',
    cause: `The interface ${quote(ifname)} on ${attachment} ${fault}, ${effect}`,
    cure,
  };
}
