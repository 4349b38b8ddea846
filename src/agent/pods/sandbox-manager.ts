import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { pause, runTogether } from '../../kube/loops';
import { WorkQueue } from '../../kube/work-queue';
import type { Netns } from '../../linux/netns';
import { describeError } from '../../model/errors';
import type { Topology } from '../../proxy/links/topology';
import { assertApplied } from '../../proxy/programmer';
import type { ContainerId } from '../../model/container-id';
import type { StoredRecord } from '../../state/record-format';
import { listContainers } from '../../state/records';
import type { AgentContext } from '../context';
import { isSamePod, type LocalPod } from '../view/local-pod';
import type { ServiceCacheChange } from '../view/service-cache';
import { EventLoopTurns } from './event-loop-turns';
import { Sandbox, type SyncResult } from './sandbox';
import { SandboxMetrics } from './sandbox-metrics';
import { noteBusy, noteCurrent, noteFailure } from './sandbox-status';

/** Whatever is removed from a pod is back within this, and the time that the audits before it take. */
const AUDIT_MS = 20_000;
/** A new pod is looked at sooner, as later plugins, a mesh and router advertisements are still changing it. */
const FIRST_AUDIT_MS = 250;
const BUSY_RETRY_MS = 20;
const PATH_CHECK_MS = 1000;
const RESCAN_MS = 5000;

/** Looks at a sandbox after each audit, while its lock is held. */
export type AuditHook = (sandbox: Sandbox, netns: Netns, topology: Topology) => Promise<void>;

type AddHook = (containerId: ContainerId) => Promise<void>;

type SandboxChangeHandler = (sandbox: Sandbox, gone: boolean, before: readonly StoredRecord[]) => void;

/** Keeps every sandbox of the node current. */
export class SandboxManager {
  readonly #sandboxes = new Map<string, Sandbox>();
  readonly #failures = new Map<string, string>();
  readonly #changedAtMs = new Map<string, number>();
  readonly #handlers: SandboxChangeHandler[] = [];
  readonly #syncHandlers: ((sandbox: Sandbox) => void)[] = [];
  readonly #auditHooks: AuditHook[] = [];
  readonly #addHooks: AddHook[] = [];
  readonly #updates: WorkQueue;
  readonly #largeUpdates: WorkQueue;
  readonly #audits: WorkQueue;
  readonly #purges: WorkQueue;
  readonly #scans: WorkQueue;
  readonly #metrics: SandboxMetrics;
  readonly #turns = new EventLoopTurns();

  constructor(private readonly context: AgentContext) {
    const backoff = { firstMs: 50, maxMs: 5000 };
    this.#updates = new WorkQueue(context, { name: 'pods', concurrency: 4, backoff });
    this.#largeUpdates = new WorkQueue(context, { name: 'large-changes', concurrency: 4, backoff });
    this.#audits = new WorkQueue(context, { name: 'audits', concurrency: 1, backoff });
    this.#purges = new WorkQueue(context, { name: 'flows', concurrency: 2, backoff });
    this.#scans = new WorkQueue(context, { name: 'records', concurrency: 1, backoff });
    this.#scans.add('all');
    this.#metrics = new SandboxMetrics(context, () => this.sandboxes());
    context.serviceCache.onChange((change) => this.#follow(change));
    context.caches.pods.onChange((before, after) => {
      // Its namespace may be gone without a DEL, or a mesh may have just added rules.
      const notable =
        before &&
        (before.uid !== after?.uid || before.finishedInitContainers !== after.finishedInitContainers);
      if (notable) for (const { containerId } of this.recordsOf(before)) this.#audits.add(containerId);
    });
  }

  /** Why some pod is out of date, if one is. */
  get problem(): string | undefined {
    const [first] = this.#failures.values();
    if (first)
      return `${this.#failures.size} of ${this.#sandboxes.size} pods can't be brought up to date: ${first}`;
    const unwritten = this.sandboxes().flatMap(({ files }) => files.problem ?? []);
    return (
      unwritten[0] && `the lost records of ${unwritten.length} pods can't be written again: ${unwritten[0]}`
    );
  }

  sandboxes(): Sandbox[] {
    return [...this.#sandboxes.values()];
  }

  /** The newest of the pod's that is ready. */
  sandboxOf(pod: LocalPod): Sandbox | undefined {
    const newest = this.recordsOf(pod).findLast(({ phase }) => phase === 'ready');
    return newest && this.#sandboxes.get(newest.containerId);
  }

  /** Oldest first. A pod whose sandbox was made again may still have records of the old one. */
  recordsOf(pod: LocalPod): StoredRecord[] {
    const found: StoredRecord[] = [];
    for (const { records } of this.#sandboxes.values()) {
      for (const record of records) if (isSamePod(record.pod, pod)) found.push(record);
    }
    return found.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
  }

  /** Called when a sync finds other records, another gateway state or another status than the last, or finds the namespace gone. */
  onChange(handler: SandboxChangeHandler): void {
    this.#handlers.push(handler);
  }

  /** Called after every sync. */
  onSync(handler: (sandbox: Sandbox) => void): void {
    this.#syncHandlers.push(handler);
  }

  onAudit(hook: AuditHook): void {
    this.#auditHooks.push(hook);
  }

  /** Awaited before the Services of an ADD are installed. */
  beforeProgramming(hook: AddHook): void {
    this.#addHooks.push(hook);
  }

  /** Says that the container's records may have changed, and by which call of the plugin. */
  notice(containerId: ContainerId, verb?: 'ADD' | 'DEL'): void {
    const sandbox = this.#sandboxFor(containerId);
    sandbox.noticed = true;
    if (verb) sandbox.files.lastCall = verb;
    this.#updates.add(containerId);
  }

  /** Writes the records that `change` gives. Says whether it ran, which it doesn't while another has the lock. */
  amend(
    containerId: ContainerId,
    change: (records: readonly StoredRecord[]) => readonly StoredRecord[],
  ): boolean {
    const sandbox = this.#sandboxFor(containerId);
    try {
      return sandbox.files.amend(change);
    } finally {
      if (!isDeepStrictEqual(sandbox.files.records, sandbox.records) || sandbox.records.length === 0)
        this.notice(containerId);
    }
  }

  /** For a plugin that waits: goes ahead of the queue, and says whether the pod now has all its Services. */
  async programNow(containerId: ContainerId): Promise<boolean> {
    for (const prepare of this.#addHooks) await prepare(containerId);
    const sandbox = this.#sandboxFor(containerId);
    sandbox.stale = true;
    sandbox.files.lastCall = 'ADD';
    sandbox.view.catchUp();
    const result = await this.#sync(containerId, false);
    const isApplied = result !== undefined && !['busy', 'idle', 'gone'].includes(result.outcome);
    return isApplied && !sandbox.isSettling && !sandbox.lacksLabels;
  }

  /** Plans the sandbox anew. */
  update({ containerId }: Sandbox): void {
    this.#updates.add(containerId);
  }

  /** The same for a change that may be large, so between other pods' work. */
  updateAlone({ containerId }: Sandbox): void {
    this.#largeUpdates.add(containerId);
  }

  /** Says that its links or their addresses changed. */
  recheck(sandbox: Sandbox, delayMs: number): void {
    sandbox.stale = true;
    this.#updates.addAfter(sandbox.containerId, delayMs);
    // A link that was down for a moment looks as before, but the kernel has dropped its routes.
    this.#audits.addAfter(sandbox.containerId, 2 * delayMs + FIRST_AUDIT_MS);
  }

  async run(signal: AbortSignal): Promise<void> {
    await runTogether(signal, [
      (running) => this.#updates.run((key) => this.#update(key), running),
      (running) => this.#largeUpdates.run((key) => this.#catchUp(key), running),
      (running) => this.#audits.run((key) => this.#audit(key), running),
      (running) =>
        this.#purges.run(
          async (key) => this.#metrics.purged((await this.#sandboxes.get(key)?.purge()) ?? 0),
          running,
        ),
      (running) => this.#scans.run(() => this.#rescan(), running),
      (running) => this.#watchPaths(running),
    ]);
    for (const { files } of this.sandboxes()) files.close();
    await Promise.all(this.sandboxes().map((sandbox) => sandbox.closeUnlessBusy()));
  }

  #sandboxFor(containerId: ContainerId): Sandbox {
    const sandbox = this.#sandboxes.get(containerId) ?? new Sandbox(this.context, containerId);
    this.#sandboxes.set(containerId, sandbox);
    return sandbox;
  }

  #follow({ networks, large, everything, namespaces, sinceMs }: ServiceCacheChange): void {
    for (const [key, sandbox] of this.#sandboxes) {
      const changed = sandbox.networks.filter((network) => networks.has(network));
      const isAffected = everything || (namespaces.size > 0 && sandbox.dependsOn(namespaces));
      if (!isAffected && changed.length === 0) continue;
      if (!this.#changedAtMs.has(key)) this.#changedAtMs.set(key, sinceMs);
      if (large === undefined) sandbox.view.catchUp();
      for (const network of changed) {
        const earlier = large?.get(network);
        if (earlier) sandbox.view.defer(network, earlier);
        (sandbox.view.isDeferred(network) ? this.#largeUpdates : this.#updates).add(key);
      }
      if (isAffected) this.#updates.add(key);
    }
  }

  async #catchUp(key: string): Promise<void> {
    await this.#turns.alone();
    this.#sandboxes.get(key)?.view.catchUp();
    await this.#sync(key, false);
  }

  async #update(key: string): Promise<void> {
    await this.#turns.next();
    await this.#sync(key, false);
  }

  async #audit(key: string): Promise<void> {
    await this.#turns.next();
    const result = await this.#sync(key, true);
    if (result?.outcome !== 'busy') await this.#sandboxes.get(key)?.releaseRetired();
  }

  async #sync(key: string, audit: boolean): Promise<SyncResult | undefined> {
    const sandbox = this.#sandboxes.get(key);
    if (sandbox === undefined) return undefined;
    const { records, links } = sandbox;
    const stateOf = (): unknown[] => [sandbox.records, sandbox.gateway, sandbox.status, sandbox.unenforced];
    const before = stateOf();
    const changedAtMs = this.#changedAtMs.get(key);
    let result: SyncResult | undefined;
    try {
      result = await sandbox.sync(
        audit ? (netns, topology) => this.#inspect(sandbox, netns, topology) : undefined,
      );
      this.#followUp(sandbox, result);
      assertApplied(result);
      if (result.outcome === 'busy') noteBusy(sandbox);
      else noteCurrent(sandbox);
    } catch (error) {
      this.#failures.set(key, describeError(error));
      noteFailure(sandbox, describeError(error));
      throw error;
    } finally {
      const gone = result?.outcome === 'gone';
      const changed = stateOf().some((part, at) => part !== before[at]);
      if (changed || gone) for (const handler of this.#handlers) handler(sandbox, gone, records);
      for (const handler of this.#syncHandlers) handler(sandbox);
      if (audit || sandbox.links !== links || sandbox.records !== records)
        this.#scheduleAudit(sandbox, audit);
    }
    if (result.outcome === 'busy') (audit ? this.#audits : this.#updates).addAfter(key, BUSY_RETRY_MS);
    else this.#conclude(sandbox, result, changedAtMs);
    return result;
  }

  /** Also when one section has failed, since the others were applied and repaired. */
  #followUp({ containerId, records }: Sandbox, { repaired = [], stranded }: SyncResult): void {
    if (repaired.length > 0)
      this.context.log.warn(
        { container: containerId, pod: records[0]?.pod },
        `restored the ${repaired.join()}`,
      );
    this.#metrics.repaired(repaired);
    // After a plugin that waits has its answer.
    if (stranded) this.#purges.addAfter(containerId, 0);
  }

  #conclude(
    { containerId, records, stale, noticed }: Sandbox,
    result: SyncResult,
    changedAtMs: number | undefined,
  ): void {
    this.#failures.delete(containerId);
    this.#changedAtMs.delete(containerId);
    if (records.length === 0 && !stale && !noticed) this.#sandboxes.delete(containerId);
    this.#metrics.synced(result, changedAtMs, this.#sandboxes.size);
  }

  async #inspect(sandbox: Sandbox, netns: Netns, topology: Topology): Promise<void> {
    for (const hook of this.#auditHooks) await hook(sandbox, netns, topology);
  }

  #scheduleAudit({ containerId, records, isSettling }: Sandbox, audited: boolean): void {
    const ageMs = Date.now() - Date.parse(records.at(-1)?.createdAt ?? '');
    // An agent that starts among old pods spreads their audits out, and they stay so.
    const usualMs = audited ? AUDIT_MS : AUDIT_MS * Math.random();
    const delayMs = isSettling ? FIRST_AUDIT_MS : Math.min(Math.max(ageMs || 0, FIRST_AUDIT_MS), usualMs);
    if (records.length > 0) this.#audits.addAfter(containerId, delayMs);
  }

  /** Finds the records of which no plugin told us. */
  #rescan(): void {
    for (const id of listContainers(this.context.layout)) {
      if (this.#sandboxes.get(id)?.links === undefined) this.notice(id);
    }
    // A lock's file says what was applied, which CHECK and DEL go by.
    for (const { containerId, links } of this.sandboxes()) {
      if (links && !existsSync(this.context.layout.lock(containerId))) this.notice(containerId);
    }
    this.#scans.addAfter('all', RESCAN_MS);
  }

  /** Finds lost records, and lets go of namespaces that went without a DEL: not by a result, which needs the lock. */
  async #watchPaths(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await pause(PATH_CHECK_MS, signal);
      for (const { containerId, files } of this.sandboxes()) if (!files.areIntact) this.notice(containerId);
      for (const sandbox of this.sandboxes().filter(({ isDetached }) => isDetached)) {
        await sandbox.closeUnlessBusy();
        this.notice(sandbox.containerId);
      }
    }
  }
}
