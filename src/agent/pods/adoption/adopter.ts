import { isDeepStrictEqual } from 'node:util';
import { keyOf } from '../../../kube/objects';
import { Resources } from '../../../kube/resources';
import { WorkQueue } from '../../../kube/work-queue';
import type { NetnsIdentity } from '../../../model/sandbox-record';
import { describeError } from '../../../model/errors';
import { type NetworkStatusEntry, parseNetworkStatus } from '../../../model/npwg/network-status';
import type { Problem } from '../../../model/problem';
import { PRIMARY } from '../../../model/net/interface-name';
import { withIdentity } from '../../../proxy/links/identity';
import { readLinks } from '../../../proxy/links/topology';
import { MultusResults } from '../../../sandbox/multus-cache';
import { presenceOf } from '../../../sandbox/netns-presence';
import type { ContainerId } from '../../../model/container-id';
import type { StoredRecord } from '../../../state/record-format';
import { readAllRecords, readRecords } from '../../../state/records';
import type { AgentContext } from '../../context';
import { isSamePod, type LocalPod, readPod } from '../../view/local-pod';
import type { LinkWatcher } from '../links/watcher';
import type { SandboxManager } from '../sandbox-manager';
import { amendments, LISTING_MS } from './amend-records';
import { type FoundNetns, type NetnsLocator, withNamespaceAt } from './locate-netns';
import { isOfAnotherSandbox, secondaryEntriesOf } from './match-links';

const LOOK_AGAIN_MS = 5000;
const LOCK_RETRY_MS = 50;
/** Leaves the plugin, which waits 3 s, time to hear that the Services are installed. */
const FETCH_MS = 1500;

const AMBIGUOUS: Problem = {
  reason: 'SandboxAmbiguous',
  cause: "The pod gets no Services, as more than one network namespace on its node holds the pod's address",
  cure: "Find the pod that took the address, or add Byway's plugin to the attachment",
};

/** Keeps the records of the links that Multus made in agreement with `network-status`, and makes those that lack. */
export class Adopter {
  readonly #queue: WorkQueue;
  /** By the pod's key, the namespace that has had its DEL. The pod's object and `network-status` outlast that. */
  readonly #deleted = new Map<string, NetnsIdentity>();

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly watcher: LinkWatcher,
    private readonly locator: NetnsLocator,
  ) {
    this.#queue = new WorkQueue(context, {
      name: 'adoption',
      concurrency: 1,
      backoff: { firstMs: 50, maxMs: 10_000 },
    });
    const mark = (records: readonly StoredRecord[]): void =>
      records.forEach(({ pod }) => pod && this.#queue.add(keyOf(pod)));
    context.caches.pods.onChange((before, after, key) => {
      if (before && before.uid !== after?.uid) this.#deleted.delete(key);
      this.#queue.add(key);
    });
    sandboxManager.onChange(({ records }, _gone, before) => {
      // A namespace that was found through a process outlives that path, whose record is then collected.
      mark(before.filter(({ origin }) => origin === 'adopted'));
      for (const { pod, netns, ifname } of before.filter(coversWholeSandbox)) {
        const isGone = !records.some((record) => record.ifname === ifname);
        if (pod && isGone && context.caches.pods.get(keyOf(pod))) this.#deleted.set(keyOf(pod), netns);
      }
    });
    // Which also happens whenever the records change.
    watcher.onRead(({ records }) => mark(records));
    context.caches.attachments.onChange((_before, _after, key) => {
      const lacksGateways = ({ links = [] }: StoredRecord): boolean =>
        links.some(({ attachment, gateways }) => attachment === key && gateways === undefined);
      for (const { records } of sandboxManager.sandboxes()) mark(records.filter(lacksGateways));
    });
    sandboxManager.beforeProgramming((containerId) =>
      this.#completeAdd(containerId).catch((error: unknown) => {
        context.log.warn(
          { container: containerId, error: describeError(error) },
          "can't read network-status during ADD",
        );
      }),
    );
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#reconcile(key, running), signal);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const pod = this.context.caches.pods.get(key);
    if (pod === undefined || pod.ending) return;
    const known = this.sandboxManager.recordsOf(pod);
    if (known.some(({ origin }) => origin === 'attached')) {
      this.#noteIdentities(pod);
      return;
    }

    const status = parseNetworkStatus(pod.networkStatus, pod.namespace, pod.addresses);
    if (status.kind !== 'current') return;
    const newest = known.at(-1);
    if (newest && (await presenceOf(newest, this.context.hostRoot)) === 'live') {
      const youngMs = Date.parse(newest.createdAt) + LISTING_MS - Date.now();
      if (youngMs > 0) this.#queue.addAfter(key, youngMs);
      return this.#record(pod, newest, status.entries);
    }
    if (pod.addresses.length === 0 || (secondaryEntriesOf(status.entries).length === 0 && !newest)) return;
    const location = await this.locator.locate(pod);
    if (location.kind === 'found') await this.#record(pod, location, status.entries);
    else this.#queue.addAfter(key, LOOK_AGAIN_MS);
    if (location.kind === 'ambiguous') await this.context.events.warn(Resources.pods, pod, AMBIGUOUS, signal);
  }

  /** After Multus in the node's conflist, `network-status` is complete in the API, if not yet in our cache. */
  async #completeAdd(containerId: ContainerId): Promise<void> {
    const { layout, client, hostRoot } = this.context;
    const record = readRecords(layout, containerId).records.find(({ ifname }) => ifname === PRIMARY);
    if (record?.origin !== 'observed' || record.pod === undefined) return;
    const kernel = await withNamespaceAt(record, hostRoot, readLinks);
    const names = record.links?.map(({ ifname }) => ifname);
    const isComplete =
      names?.every(Boolean) &&
      kernel?.links.every(({ name }) => !/^net\d+$/.test(name) || names.includes(name));
    if (isComplete) return;
    const object = await client.get(Resources.pods, record.pod, AbortSignal.timeout(FETCH_MS));
    const pod = object && readPod(object);
    if (pod === undefined || !isSamePod(record.pod, pod)) return;
    // The kubelet has yet to hear of this sandbox's addresses.
    const status = parseNetworkStatus(pod.networkStatus, pod.namespace, []);
    if (status.kind === 'current') await this.#record({ ...pod, addresses: [] }, record, status.entries);
  }

  /** For a link that was made anew, or whose record doesn't say which of the kernel's it is. */
  #noteIdentities(pod: LocalPod): void {
    const sandbox = this.sandboxManager.sandboxOf(pod);
    const kernel = sandbox && this.watcher.kernelOf(sandbox);
    if (sandbox === undefined || kernel === undefined) return;
    const due = sandbox.records.filter(({ links }) =>
      links?.some((link) => withIdentity(link, kernel) !== link),
    );
    if (due.length === 0) return;
    const ran = this.sandboxManager.amend(sandbox.containerId, (records) =>
      due
        .filter((record) => records.some((present) => isDeepStrictEqual(present, record)))
        .map((record) => ({ ...record, links: record.links?.map((link) => withIdentity(link, kernel)) })),
    );
    if (!ran) this.#queue.addAfter(keyOf(pod), LOCK_RETRY_MS);
  }

  async #record(pod: LocalPod, place: FoundNetns, entries: readonly NetworkStatusEntry[]): Promise<void> {
    const { hostRoot, caches, log } = this.context;
    const containerId = place.containerId ?? this.#containerIdFor(pod, place);
    const results = new MultusResults(hostRoot);
    await withNamespaceAt(place, hostRoot, (netns) => {
      const ran = this.sandboxManager.amend(containerId, (records) => {
        const kernel = readLinks(netns);
        const isDeleted = records.length === 0 && isSameNamespace(this.#deleted.get(keyOf(pod)), place.netns);
        if (isDeleted || isOfAnotherSandbox(entries, kernel)) return [];
        const amended = amendments(records, {
          pod,
          containerId,
          place,
          kernel,
          entries: secondaryEntriesOf(entries),
          configOf: (attachment) => caches.attachments.get(attachment)?.config,
          cachedGatewaysOf: ({ ifname, identity }) =>
            results.gatewaysOf(containerId, ifname, identity?.addresses ?? []),
        });
        const [before, after] = [records, amended].map(namesOf);
        if (amended.length > 0 && before !== after)
          log.info({ pod: keyOf(pod), container: containerId, links: after }, 'adopted');
        return amended;
      });
      if (!ran) this.#queue.addAfter(keyOf(pod), LOCK_RETRY_MS);
    });
  }

  /** One namespace must have one lock, so a record that the sandboxManager has yet to read counts too. */
  #containerIdFor(pod: LocalPod, { netns }: FoundNetns): ContainerId {
    const twin = readAllRecords(this.context.layout).records.find((record) =>
      isSameNamespace(record.netns, netns),
    );
    return twin?.containerId ?? (`pod-${pod.uid}-${netns.cookie ?? netns.inode}` as ContainerId);
  }
}

function isSameNamespace(a: NetnsIdentity | undefined, b: NetnsIdentity): boolean {
  return a?.inode === b.inode && a.cookie === b.cookie && a.bootId === b.bootId;
}

/** Not so the record of a call inside one attachment, whose DEL may be a hot-unplug. */
function coversWholeSandbox({ origin, ifname, links = [] }: StoredRecord): boolean {
  return (
    origin === 'attached' ||
    (origin === 'observed' && links.length > 0 && !links.some((link) => link.ifname === ifname))
  );
}

function namesOf(records: readonly StoredRecord[]): string {
  const links = records.flatMap((record) => record.links ?? []);
  return [...new Set(links.map(({ attachment, ifname }) => `${attachment}@${ifname}`))].sort().join();
}
