import { isDeepStrictEqual } from 'node:util';
import type { AddressUse } from '../../diagnosis/duplicate-addresses';
import { type InstanceInfo, trimInstance } from '../../diagnosis/objects/instance';
import type { PodInfo } from '../../diagnosis/objects/pod';
import { AddressIndex, usesOfInstance, usesOfPod } from '../../diagnosis/reported/address-index';
import { type AddressOwners, ReportJudge } from '../../diagnosis/reported/judge';
import { neighboursOf } from '../../diagnosis/reported/reserved-addresses';
import type { AttachmentFilter } from '../../diagnosis/reported/use-index';
import { runTogether } from '../../kube/loops';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { ReporterRecord } from '../../model/api/reporter-records';
import type { Address } from '../../model/net/address';
import type { BalancerCaches } from '../caches/balancer-caches';
import type { ControllerContext } from '../context';
import { followAddressOwners } from './address-owners';
import { RecordWriter } from './record-writer';

/** Keeps a verdict on every guest, and on every pod with late addresses, whether or not a Service selects it. */
export class ReportedAddresses {
  readonly #index = new AddressIndex();
  readonly #owners: AddressOwners;
  readonly #records: RecordWriter;
  readonly #queue: WorkQueue;
  /** By the UID of the instance or the pod. */
  readonly #backends = new Map<string, PodInfo>();
  readonly #stale = new Set<string>();
  readonly #handlers: ((pods: Iterable<PodInfo>) => void)[] = [];
  /** Absent once all verdicts are stale. */
  #judge: ReportJudge | undefined;
  #leading = false;

  /** The caches must still be empty. */
  constructor(context: ControllerContext, balancing: BalancerCaches) {
    const { caches } = context;
    this.#queue = new WorkQueue(context, { name: 'reported-addresses', concurrency: 1 });
    this.#records = new RecordWriter(context, this.#index);
    this.#owners = followAddressOwners(caches, balancing, {
      all: () => this.#markAll(),
      addresses: (addresses) => this.#markReportersAt(addresses),
      allocated: ({ address, networkName }) =>
        this.#markReportersAt([address], (on) => this.#judge?.allocatesIn(on, networkName) ?? false),
    });
    caches.pods.onChange((before, after) => this.#podChanged(before, after));
    caches
      .watch({ resource: Resources.instances, optional: true, trim: trimInstance })
      .onChange((before, after) => this.#instanceChanged(before, after));
  }

  /** The handler gets the pods for which `backendsAmong` may answer otherwise now. */
  onChange(handler: (pods: Iterable<PodInfo>) => void): void {
    this.#handlers.push(handler);
  }

  /** Runs `work` once `backendsAmong` can answer. */
  async run(signal: AbortSignal, work: (term: AbortSignal) => Promise<void>): Promise<void> {
    await this.#records.load(signal);
    this.#backends.clear();
    this.#leading = true;
    this.#markAll();
    const judge = (uid: string): void => {
      if (uid !== '') this.#stale.add(uid);
      this.#refresh();
    };
    await runTogether(signal, [
      (term) => this.#queue.run(judge, term),
      (term) => this.#records.run(term),
      work,
    ]);
    this.#leading = false;
  }

  /** These pods as backends. A guest's launchers are one. A value keeps its identity until it changes. */
  backendsAmong(pods: readonly PodInfo[]): readonly PodInfo[] {
    this.#refresh();
    if (this.#backends.size === 0) return pods;
    return [...new Set(pods.map((pod) => this.#backends.get(this.#index.reporterOf(pod)) ?? pod))];
  }

  #podChanged(before: PodInfo | undefined, after: PodInfo | undefined): void {
    this.#index.updatePod(before, after);
    if (!this.#leading) return;
    for (const pod of [before, after]) {
      if (!pod || !this.#index.isReporter(pod)) continue;
      this.#mark([pod.uid, this.#index.reporterOf(pod)]);
      // A guest's word counts only while it has a launcher on the network.
      if (!isDeepStrictEqual(before?.links, after?.links))
        this.#markReportersOf(this.#index.reportedBy(this.#index.reporterOf(pod)));
    }
    if (isDeepStrictEqual([before?.links, before?.primary], [after?.links, after?.primary])) return;
    this.#markReportersOf([before, after].flatMap((pod) => (pod ? usesOfPod(pod) : [])));
    this.#markReportersAt([before, after].flatMap((pod) => pod?.primary ?? []));
  }

  #instanceChanged(before: InstanceInfo | undefined, after: InstanceInfo | undefined): void {
    this.#index.updateInstance(before, after);
    if (!this.#leading) return;
    for (const instance of [before, after]) {
      if (!instance) continue;
      const pods = this.#index.podsLabelled(instance.uid);
      this.#mark([instance.uid, ...[...pods].map(({ uid }) => uid)]);
      if (!isDeepStrictEqual([before?.uid, before?.interfaces], [after?.uid, after?.interfaces]))
        this.#markReportersOf(usesOfInstance(instance));
      // Which of them are its launchers may have changed.
      this.#changed(pods);
    }
  }

  #changed(pods: Iterable<PodInfo>): void {
    for (const handler of this.#handlers) handler(pods);
  }

  #markAll(): void {
    this.#judge = undefined;
    this.#queue.add('');
  }

  #markReportersOf(uses: readonly AddressUse[]): void {
    const distinct = new Map(uses.map((use) => [`${use.attachment} ${use.address}`, use]));
    for (const { attachment, address } of distinct.values())
      this.#markReportersAt([address], neighboursOf(attachment, this.#owners));
  }

  #markReportersAt(addresses: readonly Address[], isNear: AttachmentFilter = () => true): void {
    if (!this.#leading) return;
    for (const address of new Set(addresses)) this.#mark(this.#index.reportersOf(address, isNear));
  }

  #mark(uids: readonly string[]): void {
    for (const uid of uids) this.#stale.add(uid);
    if (uids.length > 0) this.#queue.add('');
  }

  #refresh(): void {
    if (!this.#judge) for (const uid of this.#index.reporters()) this.#stale.add(uid);
    const judge = (this.#judge ??= new ReportJudge(this.#index, this.#owners));
    const nowMs = Date.now();
    // A record that changes adds its addresses' other reporters, which this loop then reaches.
    for (const uid of this.#stale) {
      this.#stale.delete(uid);
      const { backend, record, expiresAtMs } = judge.verdictOn(uid, nowMs) ?? {};
      if (expiresAtMs !== undefined) this.#queue.addAfter(uid, expiresAtMs - nowMs);
      this.#setRecord(uid, record?.addresses.length ? record : undefined);
      this.#setBackend(uid, backend);
    }
  }

  #setRecord(uid: string, record: ReporterRecord | undefined): void {
    const before = this.#index.recordOf(uid);
    if (isDeepStrictEqual(before, record)) return;
    this.#index.setRecord(uid, record);
    this.#records.mark(uid);
    if (isDeepStrictEqual(before?.addresses, record?.addresses)) return;
    this.#markReportersOf([before, record].flatMap((each) => each?.addresses ?? []));
    // Without a record, a pod may have nothing left to judge.
    if (!record) this.#mark([uid]);
  }

  #setBackend(uid: string, backend: PodInfo | undefined): void {
    const before = this.#backends.get(uid);
    if (isDeepStrictEqual(before, backend)) return;
    if (backend) this.#backends.set(uid, backend);
    else this.#backends.delete(uid);
    this.#changed([...this.#index.podsLabelled(uid), ...[before, backend].flatMap((pod) => pod ?? [])]);
  }
}
