import { isDeepStrictEqual } from 'node:util';
import type { PeerPod } from '../../diagnosis/objects/peer-pod';
import { type PeerAddress, peerAddressesOf, sharedAddressesOf } from '../../diagnosis/peer-addresses';
import { isApiError, NO_SUCH_RESOURCE } from '../../kube/api-error';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { Index } from '../../kube/store';
import { WorkQueue } from '../../kube/work-queue';
import { peerSliceOf } from '../../model/api/peer-slice';
import { withinLimits } from '../../model/policy/limits';
import type { PodInfo } from '../../diagnosis/objects/pod';
import { GATEWAY_NAMESPACE, Label } from '../../model/api/names';
import type { Problem } from '../../model/problem';
import type { BalancerCaches } from '../caches/balancer-caches';
import type { ControllerContext } from '../context';
import type { ReportedAddresses } from '../endpoints/reported-addresses';
import { writeRefused } from '../problems';
import { ClosingRules } from './closing-rules';
import type { PolicyCheck } from './policy-check';
import { SelectorUses } from './selector-uses';
import { sliceEntriesOf } from './slice-entries';

const CHANGES = 'changes';

const NO_CRD: Problem = {
  reason: 'PeersNotPublished',
  cause: "No selector allows any pod, as the cluster lacks Byway's CustomResourceDefinition for PeerSlices",
  cure: "Apply this release's conf/crds",
};
const NO_ROOM: Problem = {
  reason: 'PeersNotPublished',
  cause:
    "Selectors don't allow all their pods, as the namespace has so many that match them that a PeerSlice is full",
  cure: 'Use fewer different selectors',
};

/** Keeps the PeerSlices: for each selector that a policy or a restricted Service needs, the addresses of its pods. */
export class PeerPublisher {
  readonly #queue: WorkQueue;
  readonly #stored;
  readonly #uses: SelectorUses;
  readonly #closing: ClosingRules;
  readonly #addresses = new Map<string, readonly PeerAddress[]>();
  readonly #bySlice = new Index<PeerAddress>(({ address }) => [peerSliceOf(address)]);
  readonly #stalePods = new Set<string>();
  readonly #staleNamespaces = new Set<string>();
  #leading = false;

  /** The caches must still be empty. */
  constructor(
    private readonly context: ControllerContext,
    private readonly reported: ReportedAddresses,
    private readonly check: PolicyCheck,
    private readonly balancers: BalancerCaches['balancers'],
  ) {
    const { caches } = context;
    this.#queue = new WorkQueue(context, {
      name: 'peers',
      concurrency: 8,
      backoff: { firstMs: 20, maxMs: 5000 },
    });
    this.#uses = new SelectorUses(caches);
    this.#closing = new ClosingRules(caches, () => this.#queue.add(CHANGES));
    this.#stored = caches.peerSlices;
    // Restores one that is edited or deleted.
    this.#stored.onChange((_before, _after, name) => this.#queue.add(name));
    caches.peerPods.onChange((_before, _after, key) => this.#mark(this.#stalePods, key));
    reported.onChange((pods) =>
      [...pods].forEach((pod) => pod.launcher && this.#mark(this.#stalePods, keyOf(pod))),
    );
    balancers.onChange((before, after) => {
      for (const { name } of [before, after].flatMap((each) => each?.status.members ?? []))
        this.#mark(this.#stalePods, keyOf({ namespace: GATEWAY_NAMESPACE, name }));
    });
    caches.policies.onChange((before, after) =>
      this.#mark(this.#staleNamespaces, (after ?? before)?.namespace),
    );
    caches.services.onChange((before, after) => {
      if (!isDeepStrictEqual(before?.intent, after?.intent))
        this.#mark(this.#staleNamespaces, (after ?? before)?.namespace);
    });
    caches.namespaces.onChange((_before, _after, name) => this.#queueSlicesOf(this.#uses.podsIn(name)));
    caches.onNetworksChange(() => this.#queueAll());
  }

  /** Run it only once `reported` has its verdicts. */
  async run(signal: AbortSignal): Promise<void> {
    const { peerPods } = this.context.caches;
    await this.#stored.catchUp(signal);
    for (const key of [...this.#addresses.keys(), ...peerPods.keys()]) this.#stalePods.add(key);
    this.#leading = true;
    this.#queueAll();
    await this.#queue.run((key) => this.#reconcile(key, signal), signal);
    this.#leading = false;
  }

  #mark(stale: Set<string>, key = ''): void {
    // A standby would collect the keys of every pod that there ever was.
    if (this.#leading || stale !== this.#stalePods) stale.add(key);
    this.#queue.add(CHANGES);
  }

  #queueAll(): void {
    for (const name of [CHANGES, ...this.#stored.keys(), ...this.#bySlice.terms()]) this.#queue.add(name);
  }

  #queueSlicesOf(pods: Iterable<PeerPod>): void {
    for (const pod of pods)
      for (const { address } of this.#addresses.get(keyOf(pod)) ?? []) this.#queue.add(peerSliceOf(address));
  }

  #takeInChanges(): void {
    const { caches } = this.context;
    for (const namespace of this.#closing.refresh())
      for (const pod of this.#uses.podsIn(namespace)) this.#stalePods.add(keyOf(pod));
    for (const key of this.#stalePods) {
      this.#stalePods.delete(key);
      const [pod, started] = [caches.peerPods.get(key), caches.pods.get(key)];
      const guest = started?.launcher && this.reported.backendsAmong([started])[0];
      const [before, after] = [this.#addresses.get(key) ?? [], pod ? this.#addressesOf(pod, guest) : []];
      for (const each of before) this.#bySlice.update(each, undefined);
      for (const each of after) this.#bySlice.update(undefined, each);
      if (pod) this.#addresses.set(key, after);
      else this.#addresses.delete(key);
      for (const { address, closed } of [...before, ...after])
        if (closed ?? !this.#uses.isEmpty) this.#queue.add(peerSliceOf(address));
    }
    for (const namespace of this.#staleNamespaces) {
      const policies = withinLimits(caches.policiesByNamespace.get(namespace));
      this.#queueSlicesOf(this.#uses.set(namespace, policies, caches.restrictedByNamespace.get(namespace)));
    }
    this.#staleNamespaces.clear();
  }

  #addressesOf(pod: PeerPod, guest: PodInfo | undefined): PeerAddress[] {
    const balancer = this.balancers.get(pod.labels[Label.Balancer] ?? '');
    const own = this.#closing.withClosedPorts(peerAddressesOf(pod, guest));
    return [...own, ...(balancer ? sharedAddressesOf(pod, balancer.status) : [])];
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<void> {
    this.#takeInChanges();
    if (name === CHANGES) return;
    const { client, caches } = this.context;
    const needing = new Set<string>();
    const { entries, leftOut } = sliceEntriesOf(
      this.#bySlice.get(name),
      (pod) => {
        const uses = this.#uses.of(pod);
        for (const { namespace } of uses) needing.add(namespace);
        return uses;
      },
      (attachment) => caches.networks.keyOf(attachment),
    );
    const stored = this.#stored.get(name);
    try {
      if (entries.length === 0 && stored) {
        await client.delete(Resources.peerSlices, stored, signal);
        this.#stored.deleted(stored);
      } else if (!isDeepStrictEqual(stored?.entries ?? [], entries)) {
        this.#stored.wrote(await client.apply(Resources.peerSlices, { metadata: { name }, entries }, signal));
      }
      this.check.setSliceProblem(name, NO_ROOM, leftOut);
    } catch (error) {
      const problem = isApiError(error, NO_SUCH_RESOURCE) ? NO_CRD : writeRefused(error);
      if (problem) this.check.setSliceProblem(name, problem, [...needing]);
      throw error;
    }
  }
}
