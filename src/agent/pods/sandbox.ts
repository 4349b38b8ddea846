import { closeSync, openSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Netns } from '../../linux/netns';
import { readTopology, type Topology } from '../../proxy/links/uplink';
import { purgeStaleFlows, strandsFlows } from '../../proxy/stale-flows';
import { EMPTY_PLAN, type Plan, sameUplink } from '../../proxy/services/plan';
import { withPresentNames } from '../../proxy/links/identity';
import { interfacesOf, planAhead, planSandbox, type Wiring, wiringOf } from '../../proxy/desired-state';
import { reopenNetns } from '../../sandbox/netns-presence';
import { type Applied, Programmer, type Target } from '../../proxy/programmer';
import type { ContainerId } from '../../state/layout';
import { FileLock } from '../../state/lock';
import type { StoredRecord } from '../../state/record-format';
import { releaseContainer } from '../../state/records';
import type { AgentContext } from '../context';
import { DeferredView } from '../view/deferred-view';
import { gatewayPodOf, planPost, type Post, takePost } from '../gateways/gateway-state';
import { RecordFiles } from './record-files';

export interface Visit {
  /** `busy`: another writer has the lock. `idle`: no record is ready. `gone`: its namespace is. */
  readonly outcome: 'busy' | 'idle' | 'gone' | 'found' | 'whole' | 'difference';
  /** Some UDP or SCTP flows may now be tracked to the wrong place. */
  readonly stranded?: boolean;
  /** Only after an audit. */
  readonly repaired?: readonly ('rules' | 'routes')[];
}

/** One container's namespace, as the agent keeps it. */
export class Sandbox {
  records: readonly StoredRecord[] = [];
  wiring: Wiring | undefined;
  /** The last that was applied without a failure. */
  plan: Plan = EMPTY_PLAN;
  /** Only in a gateway. */
  post: Post | undefined;
  /** Absent until a visit has ended, or `problem` says why none has for a while. */
  status: { readonly problem?: string } | undefined;
  /** Has the next visit read the records and links again. */
  stale = true;
  /** Has the next visit read the records, and the links too if the records have changed. */
  noticed = false;
  readonly files: RecordFiles;
  readonly view: DeferredView;
  #programmer: Programmer;
  #netns: Netns | undefined;
  #visiting = false;

  constructor(
    private readonly context: AgentContext,
    readonly containerId: ContainerId,
  ) {
    this.view = new DeferredView(context.serviceCache);
    this.files = new RecordFiles(context, containerId);
    this.#programmer = new Programmer(context.dataplane);
  }

  /**
   * Brings the namespace up to date. An audit also compares it with the kernel's real state, and then
   * calls `inspect` while the lock is still held.
   */
  async visit(inspect?: (netns: Netns, topology: Topology) => Promise<void>): Promise<Visit> {
    const { layout } = this.context;
    const lock = FileLock.tryTake(layout.lock(this.containerId));
    if (lock === undefined) return { outcome: 'busy' };
    this.#visiting = true;
    try {
      // A plugin that wrote last may not have told us yet of the records that it planned from.
      const doubtful = this.stale || inspect !== undefined || !this.#programmer.wroteLast(lock);
      const { records, noticed } = this;
      this.stale = this.noticed = false;
      if (doubtful || noticed) await this.#takeRecords(this.files.read());
      const afresh = doubtful || this.records !== records;
      const ready = this.records.find(({ phase }) => phase === 'ready');
      if (ready === undefined) return { outcome: 'idle' };
      if ((afresh || noticed) && this.isDetached) await this.#close();
      const netns = (this.#netns ??= this.#open(ready));
      // Before its links are read, or a change in between would be missed.
      netns?.subscribeToLinks();
      return netns ? await this.#program({ netns, lock }, afresh, inspect) : { outcome: 'gone' };
    } catch (error) {
      this.stale = true;
      throw error;
    } finally {
      this.#visiting = false;
      if (this.records.length > 0) lock.release();
      else releaseContainer(layout, this.containerId, lock);
    }
  }

  /** Loads the Services of a first ADD that is under way, under the plugin's lock. Says whether it did. */
  async preload(): Promise<boolean> {
    const { layout, serviceCache } = this.context;
    const records = this.files.read();
    const [record, ...others] = records;
    // Any other records are left for a visit to find, which tells the rest of the agent.
    if (this.#visiting || record?.phase !== 'adding' || others.length > 0 || gatewayPodOf(records))
      return false;
    const ahead = planAhead(record, serviceCache);
    if (ahead.paths.length === 0) return false;
    const lock = { fd: openSync(layout.lock(this.containerId), 'r+') };
    this.#visiting = true;
    try {
      await this.#takeRecords(records);
      const netns = (this.#netns ??= this.#open(record));
      if (netns) await this.#programmer.apply({ netns, lock, piecemeal: true }, ahead);
      return netns !== undefined;
    } finally {
      this.#visiting = false;
      closeSync(lock.fd);
    }
  }

  async purge(): Promise<number> {
    const ready = this.records.find(({ phase }) => phase === 'ready');
    const netns = ready && this.#open(ready);
    try {
      return netns ? await purgeStaleFlows(netns, () => this.plan) : 0;
    } finally {
      await netns?.close();
    }
  }

  /** Open from a visit until the pod goes. Not to be kept across an `await`. */
  get netns(): Netns | undefined {
    return this.#netns;
  }

  /** The namespace stays open, which makes a change three times cheaper, and so could outlive its pod. */
  get isDetached(): boolean {
    return this.#netns?.isInPlace() === false;
  }

  /** Lets go of the namespace, unless a visit is using it. */
  async closeUnlessBusy(): Promise<void> {
    if (!this.#visiting) await this.#close();
  }

  #open(record: StoredRecord): Netns | undefined {
    return reopenNetns(record, record.origin === 'host' ? '/' : this.context.hostRoot);
  }

  async #close(): Promise<void> {
    const netns = this.#netns;
    this.#netns = undefined;
    await netns?.close();
  }

  async #takeRecords(next: readonly StoredRecord[]): Promise<void> {
    if (isDeepStrictEqual(next, this.records)) return;
    const sameNamespace = isDeepStrictEqual(next[0]?.netns, this.records[0]?.netns);
    this.records = next;
    if (sameNamespace && next.some(({ phase }) => phase === 'ready')) return;
    this.#programmer = new Programmer(this.context.dataplane);
    this.wiring = undefined;
    await this.#close();
  }

  async #apply(target: Target, wiring: Wiring): Promise<Applied> {
    const { records, plan } = this;
    const { balancers, hostRoot } = this.context;
    const gateway = gatewayPodOf(records);
    const duty = gateway && balancers.dutyOf(gateway);
    const wanted = gateway
      ? planPost(target.netns, records, duty, plan)
      : planSandbox(records, wiring, this.view, {
          held: this.#programmer.heldSlots(target),
          forwarders: balancers.forwardersTo(records[0]?.pod, wiring),
          previous: plan,
        });
    const applied = await this.#programmer.apply(target, wanted);
    this.plan = wanted;
    const post = gateway && takePost(target.netns, duty, wanted, hostRoot);
    if (!isDeepStrictEqual(post, this.post)) this.post = post;
    return applied;
  }

  async #program(
    target: Target,
    afresh: boolean,
    inspect?: (netns: Netns, topology: Topology) => Promise<void>,
  ): Promise<Visit> {
    const { serviceCache } = this.context;
    let { wiring } = this;
    let topology: Topology | undefined;
    if (afresh || wiring === undefined) {
      topology = readTopology(target.netns);
      const present = wiringOf(
        interfacesOf(withPresentNames(this.records, topology), serviceCache),
        topology,
      );
      // Its identity is what lets the next plan follow by difference.
      if (wiring === undefined || !isDeepStrictEqual(present, wiring)) wiring = this.wiring = present;
    }

    const applied = await this.#apply(target, wiring);
    const { before } = applied;
    const wanted = this.plan;
    const visit = { outcome: applied.how, stranded: strandsFlows(before, wanted) };
    if (inspect === undefined || topology === undefined) return visit;

    const untouched =
      before &&
      sameUplink(before, wanted) &&
      before.paths.every(({ vips }, index) => vips === wanted.paths[index]?.vips);
    const repaired = await this.#programmer.repair(target, untouched ? topology.routes : undefined);
    await inspect(target.netns, topology);
    return {
      ...visit,
      repaired,
      stranded: visit.stranded || (repaired.includes('rules') && strandsFlows(undefined, wanted)),
    };
  }
}
