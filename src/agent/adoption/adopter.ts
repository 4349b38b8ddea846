import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { Mistake } from '../../model/mistake';
import { parseNetworkStatus } from '../../model/network-status';
import { presenceOf } from '../../sandbox/presence';
import type { ContainerId } from '../../state/layout';
import { FileLock } from '../../state/lock';
import { readAllRecords, readRecords, releaseContainer, writeRecord } from '../../state/records';
import type { RecordedLink } from '../../state/sandbox-record';
import type { AgentContext } from '../context';
import type { Fleet } from '../fleet';
import type { LocalPod } from '../pods';
import { amendment } from './amend';
import { Locator, type Place } from './locate';

/** A pod that is merely starting has its networks, or has failed, well within this. */
const GRACE_MS = 10_000;
const LOOK_AGAIN_MS = 5000;
const LOCK_RETRY_MS = 50;

const STARTED_TOO_EARLY: Mistake = {
  reason: 'NetworksNotAttached',
  cause: 'The pod asks for secondary networks, but started before Byway or Multus was in place on its node',
  cure: 'Delete the pod, so that it is made again',
};

const AMBIGUOUS: Mistake = {
  reason: 'SandboxAmbiguous',
  cause: "The pod gets no Services, as more than one network namespace on its node holds the pod's address",
  cure: "Find the pod that took the address, or add Byway's plugin to the attachment",
};

/** Makes records for the links that Multus reports and that no call of the plugin recorded. */
export class Adopter {
  readonly #queue: WorkQueue;
  readonly #locator: Locator;
  readonly #unattachedSinceMs = new Map<string, number>();

  constructor(
    private readonly context: AgentContext,
    private readonly fleet: Fleet,
  ) {
    this.#queue = new WorkQueue(context, {
      name: 'adoption',
      concurrency: 1,
      backoff: { firstMs: 50, maxMs: 10_000 },
    });
    this.#locator = new Locator(context.hostRoot);
    context.caches.pods.onChange((before, after, key) => {
      if (before && before.uid !== after?.uid) this.#unattachedSinceMs.delete(before.uid);
      this.#queue.add(key);
    });
    fleet.onChange(({ records }, _gone, before) => {
      // A namespace that was found through a process outlives that path, whose record is then collected.
      const adopted = before.filter(({ origin }) => origin === 'adopted');
      for (const { pod } of [...records, ...adopted]) if (pod) this.#queue.add(keyOf(pod));
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#reconcile(key, running), signal);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const pod = this.context.caches.pods.get(key);
    if (pod === undefined || pod.ending || pod.addresses.length === 0) return;
    const known = this.fleet.recordsOf(pod);
    if (known.some(({ origin }) => origin === 'attached')) return;

    const status = parseNetworkStatus(pod.networkStatus, pod.namespace, pod.addresses);
    if (status.kind === 'absent' && known.length === 0) await this.#warnIfUnattached(pod, signal);
    if (status.kind !== 'current') return;
    const links = status.entries.flatMap(({ attachment, interface: ifname, isDefault }) =>
      attachment && ifname && !(isDefault && ifname === 'eth0') ? { attachment, ifname } : [],
    );
    if (links.length === 0 && known.length === 0) return;

    const newest = known.at(-1);
    if (newest && (await presenceOf(newest, this.context.hostRoot)) === 'live') {
      this.#record(pod, newest, links);
      return;
    }
    const location = await this.#locator.locate(pod);
    if (location.kind === 'found') this.#record(pod, location, links);
    else this.#queue.addAfter(key, LOOK_AGAIN_MS);
    if (location.kind === 'ambiguous') await this.context.events.warn(Resources.pods, pod, AMBIGUOUS, signal);
  }

  async #warnIfUnattached(pod: LocalPod, signal: AbortSignal): Promise<void> {
    if (/^\s*(\[\s*\])?\s*$/.test(pod.networks ?? '')) return;
    const sinceMs = this.#unattachedSinceMs.get(pod.uid) ?? performance.now();
    this.#unattachedSinceMs.set(pod.uid, sinceMs);
    const leftMs = sinceMs + GRACE_MS - performance.now();
    if (leftMs > 0) this.#queue.addAfter(keyOf(pod), leftMs);
    else await this.context.events.warn(Resources.pods, pod, STARTED_TOO_EARLY, signal);
  }

  #record(pod: LocalPod, place: Place, links: readonly RecordedLink[]): void {
    const { layout } = this.context;
    const containerId = place.containerId ?? this.#containerIdFor(pod, place);
    const lock = FileLock.tryTake(layout.lock(containerId));
    if (lock === undefined) {
      this.#queue.addAfter(keyOf(pod), LOCK_RETRY_MS);
      return;
    }
    try {
      const { records, unusable } = readRecords(layout, containerId);
      const record = unusable.length > 0 ? undefined : amendment(records, { pod, containerId, place, links });
      if (record === undefined) return;
      writeRecord(layout, record);
      this.context.log.info({ pod: keyOf(pod), container: containerId, links: record.links }, 'adopted');
      this.fleet.notice(containerId);
    } finally {
      releaseContainer(layout, containerId, lock);
    }
  }

  /** One namespace must have one lock, so a record that the fleet has yet to read counts too. */
  #containerIdFor(pod: LocalPod, { netns }: Place): ContainerId {
    const { inode, cookie, bootId } = netns;
    const twin = readAllRecords(this.context.layout).records.find(
      (record) =>
        record.netns.inode === inode && record.netns.cookie === cookie && record.netns.bootId === bootId,
    );
    return twin?.containerId ?? (`pod-${pod.uid}-${cookie ?? inode}` as ContainerId);
  }
}
