import { isDeepStrictEqual } from 'node:util';
import { pause } from '../../../kube/loops';
import { keyOf } from '../../../kube/objects';
import { LinkNotifications } from '../../../linux/netlink/link-notifications';
import type { Netns } from '../../../linux/netns';
import { type LinkReport, parsePodReport } from '../../../model/api/pod-report';
import { describeError } from '../../../model/errors';
import { TaskCost } from '../../../model/task-cost';
import { kernelLinkOf } from '../../../proxy/links/identity';
import { type KernelLinks, readLinks } from '../../../proxy/links/topology';
import type { AgentContext } from '../../context';
import { isSamePod } from '../../view/local-pod';
import type { Sandbox } from '../sandbox';
import type { SandboxManager } from '../sandbox-manager';
import type { NodeLinks } from './node-links';
import { readyLinksOf, reportLinks } from './report';
import { TokenBucket } from './token-bucket';

/** Node's event loop can't wait on a netlink socket, so all of them are polled in one system call. */
const POLL_MS = 100;
/** However often a pod changes its links, they are read this often, after a burst. */
const READ_PERIOD_MS = 500;
const READ_BURST = 10;
/** A read that takes longer, of a pod with thousands of links or addresses, counts as several. */
const USUAL_READ_MS = 10;
/** When many pods change at once their reports go first: planning them anew waits this long for each. */
const REPORT_MS = 4;

interface Watched {
  readonly reads: TokenBucket;
  readonly readCost: TaskCost;
  kernel?: KernelLinks;
  links?: readonly LinkReport[];
  /** The last read failed. */
  due?: boolean;
}

function newWatched(): Watched {
  return { reads: new TokenBucket(READ_BURST, READ_PERIOD_MS), readCost: new TaskCost() };
}

/**
 * Follows the links of the node and of every sandbox by the kernel's notifications. It takes no lock and waits
 * for no sync, so a dead link is known at once however many pods are being planned anew.
 */
export class LinkWatcher {
  readonly #watched = new Map<Sandbox, Watched>();
  readonly #node: Watched = { ...newWatched(), due: true };
  readonly #handlers: ((sandbox: Sandbox) => void)[] = [];

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly nodeLinks: NodeLinks,
  ) {
    sandboxManager.onChange((sandbox) => {
      if (sandbox.netns && sandbox.records.some(({ phase }) => phase === 'ready')) {
        const watched = this.#watched.get(sandbox) ?? newWatched();
        this.#watched.set(sandbox, watched);
        this.#attempt(watched, () => this.#read(sandbox, watched));
      } else {
        this.#watched.delete(sandbox);
      }
    });
  }

  /** Called after each read of a sandbox's links. */
  onRead(handler: (sandbox: Sandbox) => void): void {
    this.#handlers.push(handler);
  }

  /** Absent while they are unknown. */
  linksOf(sandbox: Sandbox): readonly LinkReport[] | undefined {
    return this.#watched.get(sandbox)?.links;
  }

  /** The kernel's links as last read. */
  kernelOf(sandbox: Sandbox): KernelLinks | undefined {
    return this.#watched.get(sandbox)?.kernel;
  }

  /** Reads the node's links before it first waits, and so before any sandbox's. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      this.#poll();
      await pause(POLL_MS, signal);
    }
  }

  #poll(): void {
    const sources: [Watched, Netns, Sandbox?][] = [[this.#node, this.nodeLinks.netns]];
    for (const [sandbox, watched] of this.#watched)
      if (sandbox.netns) sources.push([watched, sandbox.netns, sandbox]);
    const subscribed = sources.flatMap(([watched, netns]) => {
      try {
        return { watched, notifications: netns.subscribeToLinks() };
      } catch (error) {
        this.#noteFailure(watched, error);
        return [];
      }
    });
    const isPending = LinkNotifications.pending(subscribed.map(({ notifications }) => notifications));
    const pending = new Set(subscribed.flatMap(({ watched }, index) => (isPending[index] ? watched : [])));
    const delayMs = pending.size * REPORT_MS;
    sources.forEach(([watched, netns, sandbox]) => {
      if (!(pending.has(watched) || watched.due) || watched.reads.waitMs > 0) return;
      const startedAtMs = performance.now();
      this.#attempt(watched, () => {
        const changed = netns.subscribeToLinks().take();
        if (sandbox) this.#follow(sandbox, watched, watched.due ? 'all' : changed, delayMs);
        else if (this.nodeLinks.read()) for (const [each, its] of this.#watched) this.#judge(each, its);
      });
      watched.readCost.note(performance.now() - startedAtMs);
      // The node's own links are no tenant's doing.
      watched.reads.take(sandbox ? Math.max(1, watched.readCost.ms / USUAL_READ_MS) : 1);
    });
  }

  #attempt(watched: Watched, read: () => void): void {
    try {
      read();
      watched.due = false;
    } catch (error) {
      this.#noteFailure(watched, error);
    }
  }

  #noteFailure(watched: Watched, error: unknown): void {
    if (!watched.due) this.context.log.warn({ error: describeError(error) }, "can't read links; will retry");
    watched.due = true;
  }

  /** What the agent before this one wrote. */
  #lastReportOn({ records }: Sandbox): readonly LinkReport[] {
    const reference = records[0]?.pod;
    const pod = reference && this.context.caches.pods.get(keyOf(reference));
    if (pod === undefined || !isSamePod(reference, pod)) return [];
    return parsePodReport(pod.report, pod.uid, pod.addresses)?.links ?? [];
  }

  #follow(sandbox: Sandbox, watched: Watched, changed: ReadonlySet<number> | 'all', delayMs: number): void {
    const before = watched.kernel;
    this.#read(sandbox, watched);
    const isOurs = (kernel: KernelLinks | undefined): boolean =>
      kernel === undefined ||
      changed === 'all' ||
      readyLinksOf(sandbox.records).some((link) => changed.has(kernelLinkOf(link, kernel)?.index ?? 0));
    if (isOurs(before) || isOurs(watched.kernel)) this.sandboxManager.recheck(sandbox, delayMs);
  }

  #read(sandbox: Sandbox, watched: Watched): void {
    // The links that a DEL removes are no fault.
    if (sandbox.netns === undefined || sandbox.files.areBeingDeleted) return;
    watched.kernel = readLinks(sandbox.netns);
    this.#judge(sandbox, watched, { always: true });
  }

  #judge(sandbox: Sandbox, watched: Watched, { always = false } = {}): void {
    const { netns, records } = sandbox;
    const { kernel, links } = watched;
    if (netns === undefined || kernel === undefined) return;
    const earlier = links ?? this.#lastReportOn(sandbox);
    watched.links = reportLinks(records, kernel, (link) => this.nodeLinks.cutsOff(link, netns), earlier);
    if (always || !isDeepStrictEqual(links, watched.links))
      for (const handler of this.#handlers) handler(sandbox);
  }
}
