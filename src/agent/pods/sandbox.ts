import { isDeepStrictEqual } from 'node:util';
import type { Netns } from '../../linux/netns';
import { splitAttachmentName } from '../../model/npwg/attachment-name';
import { gatewayPodOf, policySelectionOf } from '../../proxy/desired-state';
import { type AttachedNetwork, attachedNetworks, interfacesOf } from '../../proxy/links/networks';
import { readTopology, type Topology, withoutVipRoutes } from '../../proxy/links/topology';
import { isSettling } from '../../proxy/links/uplink';
import { planPolicy } from '../../proxy/policy/plan';
import {
  type ApplyMethod,
  type ApplyResult,
  type LockedNetns,
  Programmer,
  type Repair,
} from '../../proxy/programmer';
import { purgeStaleFlows, strandsFlows } from '../../proxy/routes/stale-flows';
import type { Section } from '../../proxy/section';
import { reopenNetns } from '../../sandbox/netns-presence';
import { program } from '../../sandbox/program';
import { FileLock } from '../../state/file-lock';
import type { ContainerId } from '../../model/container-id';
import { LockFileStore } from '../../state/lock-file-store';
import type { StoredRecord } from '../../state/record-format';
import { releaseContainer } from '../../state/records';
import type { AgentContext } from '../context';
import { type GatewayState, gatewayStateOf } from '../gateways/gateway-state';
import { type Unenforced, unenforcedIn } from '../policy/unenforced';
import { DeferredView } from '../view/deferred-view';
import { RecordFiles } from './record-files';

export interface SyncResult {
  /** `busy`: another writer has the lock. `idle`: no record is ready. `gone`: its namespace is. */
  readonly outcome: 'busy' | 'idle' | 'gone' | ApplyMethod;
  /** Some UDP or SCTP flows may now be tracked to the wrong place. */
  readonly stranded?: boolean;
  /** Only after an audit. */
  readonly repaired?: readonly Repair[];
  /** Why some of the work is left undone. The fields above tell of the rest. */
  readonly failures?: readonly unknown[];
}

type Inspect = (netns: Netns, topology: Topology) => Promise<void>;

/** One container's namespace, as the agent keeps it. */
export class Sandbox {
  records: readonly StoredRecord[] = [];
  /** As last read. Absent until a record is ready. */
  links: Topology | undefined;
  /** The networks that it was last planned for. */
  attached: readonly AttachedNetwork[] = [];
  /** Duplicate address detection is under way, so there will soon be more to install. */
  isSettling = false;
  /** The groups of peers that it was last planned for. Absent while it has no policy's rules. */
  peerKeys: ReadonlySet<string> | undefined;
  /** A policy may select it, and the node hasn't seen its labels. */
  lacksLabels = false;
  unenforced: readonly Unenforced[] = [];
  /** Only in a gateway. */
  gateway: GatewayState | undefined;
  /** Absent until a sync has ended, or `problem` says why none has for a while. */
  status: { readonly problem?: string } | undefined;
  /** Has the next sync read the records and links again. */
  stale = true;
  /** Has the next sync read the records, and the links too if the records have changed. */
  noticed = false;
  readonly files: RecordFiles;
  readonly view: DeferredView;
  /** Those that were last applied. */
  sections: readonly Section[] = [];
  #programmer: Programmer;
  #netns: Netns | undefined;
  #syncing = false;

  constructor(
    private readonly context: AgentContext,
    readonly containerId: ContainerId,
  ) {
    this.view = new DeferredView(context.view);
    this.files = new RecordFiles(context, containerId);
    this.#programmer = new Programmer(context.dataplane);
  }

  /**
   * Brings the namespace up to date. An audit also compares it with the kernel's real state, and then
   * calls `inspect` while the lock is still held.
   */
  async sync(inspect?: Inspect): Promise<SyncResult> {
    return (await this.#whileLocked((store) => this.#sync(store, inspect))) ?? { outcome: 'busy' };
  }

  /** For after an audit. While another has the lock, it leaves the work to the next. */
  async releaseRetired(): Promise<void> {
    const netns = this.#netns;
    if (netns === undefined || !this.#programmer.hasRetired) return;
    await this.#programmer.releaseRetired(netns, async (work) => {
      if (this.#netns === netns) await this.#whileLocked((store) => work({ netns, store }));
    });
  }

  async purge(): Promise<number> {
    const ready = this.records.find(({ phase }) => phase === 'ready');
    const netns = ready && this.#open(ready);
    try {
      const { unreachable } = this.context.serviceCache;
      return netns ? await purgeStaleFlows(netns, () => this.sections, unreachable) : 0;
    } finally {
      await netns?.close();
    }
  }

  get networks(): string[] {
    return this.attached.map(({ key }) => key);
  }

  /** Whether the pod or one of its attachments is in one of these. */
  dependsOn(namespaces: ReadonlySet<string>): boolean {
    return this.records.some(
      ({ pod, links = [] }) =>
        (pod !== undefined && namespaces.has(pod.namespace)) ||
        links.some(({ attachment }) => namespaces.has(splitAttachmentName(attachment).namespace)),
    );
  }

  /** Open from a sync until the pod goes. Not to be kept across an `await`. */
  get netns(): Netns | undefined {
    return this.#netns;
  }

  /** The namespace stays open, which makes a change three times cheaper, and so could outlive its pod. */
  get isDetached(): boolean {
    return this.#netns?.isInPlace() === false;
  }

  /** Lets go of the namespace, unless a sync is using it. */
  async closeUnlessBusy(): Promise<void> {
    if (!this.#syncing) await this.#close();
  }

  /** Gives `undefined` if another has the lock. */
  async #whileLocked<T>(work: (store: LockFileStore) => Promise<T>): Promise<T | undefined> {
    const { layout } = this.context;
    const lock = FileLock.tryTake(layout.lock(this.containerId));
    if (lock === undefined) return undefined;
    this.#syncing = true;
    try {
      return await work(new LockFileStore(lock));
    } catch (error) {
      this.stale = true;
      throw error;
    } finally {
      this.#syncing = false;
      if (this.records.length > 0) lock.release();
      else releaseContainer(layout, this.containerId, lock);
    }
  }

  async #sync(store: LockFileStore, inspect?: Inspect): Promise<SyncResult> {
    // A plugin that wrote last may not have told us yet of the records that it planned from.
    const doubtful = this.stale || inspect !== undefined || !this.#programmer.wroteLast(store);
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
    return netns ? this.#program({ netns, store }, afresh, inspect) : { outcome: 'gone' };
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
    this.links = undefined;
    this.attached = [];
    await this.#close();
  }

  async #program(pod: LockedNetns, afresh: boolean, inspect?: Inspect): Promise<SyncResult> {
    const { records, view } = this;
    const { balancers, hostRoot, serviceCache } = this.context;
    let topology: Topology | undefined;
    if (afresh || this.links === undefined) {
      topology = readTopology(pod.netns);
      const present = withoutVipRoutes(topology);
      // The same object for as long as they are the same, which spares planning most of its work.
      if (this.links === undefined || !isDeepStrictEqual(present, this.links)) this.links = present;
    }
    const { links } = this;
    const attached = attachedNetworks(records, links, view);
    if (attached !== this.attached) this.isSettling = isSettling(links, interfacesOf(attached));
    this.attached = attached;
    this.#notePolicies(links);

    // Before anything is awaited, so that it is the one whose config gets applied.
    const gatewayPod = gatewayPodOf(records);
    const listed = gatewayPod && balancers.gatewayOf(gatewayPod);
    const result = await program(this.#programmer, pod, { records, links, view, hostRoot });
    const { failures } = result;
    if (failures.length === 0) {
      const gateway = gatewayPod && gatewayStateOf(listed, result);
      if (!isDeepStrictEqual(gateway, this.gateway)) this.gateway = gateway;
    } else this.stale = true;
    // Without the section that has the VIPs, every flow would seem stale.
    const canPurge =
      failures.length === 0 || result.sections.some(({ name }) => name === 'services' || name === 'gateway');
    if (canPurge) this.sections = result.sections;

    const repaired = inspect && topology ? await this.#audit(pod, result, topology, inspect) : [];
    const stranded =
      canPurge &&
      (strandsFlows(result.before, result.sections, serviceCache.unreachable) || repaired.includes('rules'));
    return { outcome: result.how, stranded, repaired, failures };
  }

  #notePolicies(links: Topology): void {
    const { policy } = this.view;
    const selection = policySelectionOf(this.records, links, this.view);
    this.lacksLabels = selection?.lacksLabels ?? false;
    this.peerKeys = selection && planPolicy(selection, policy)?.dependsOn;
    const unenforced = selection ? unenforcedIn(selection, links, policy) : [];
    if (unenforced.length + this.unenforced.length > 0 && !isDeepStrictEqual(unenforced, this.unenforced))
      this.unenforced = unenforced;
  }

  async #audit(
    pod: LockedNetns,
    { how, failures }: ApplyResult,
    topology: Topology,
    inspect: Inspect,
  ): Promise<Repair[]> {
    const isUntouched = how === 'unchanged' && failures.length === 0;
    const repaired = await this.#programmer.repair(pod, isUntouched ? topology.routes : undefined);
    // It may remove the rules that ours replace.
    if (failures.length === 0) await inspect(pod.netns, topology);
    return repaired;
  }
}
