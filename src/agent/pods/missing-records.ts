import { EVENT_REFRESH_MS } from '../../kube/events';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { formatAddress } from '../../model/net/address';
import { parseNetworksAnnotation } from '../../model/npwg/networks-annotation';
import type { Problem } from '../../model/problem';
import { readLinks } from '../../proxy/links/topology';
import type { StoredRecord } from '../../state/record-format';
import type { AgentContext } from '../context';
import type { LeaseWriter } from '../lease';
import { isUnattached, type LocalPod } from '../view/local-pod';
import { type NetnsLocator, withNamespaceAt } from './adoption/locate-netns';
import type { SandboxManager } from './sandbox-manager';

/** A pod that is merely starting has its networks, or has failed, well within this. */
const GRACE_MS = 10_000;
const MAX_NAMED_PODS = 5;

const STARTED_TOO_EARLY: Problem = {
  reason: 'NetworksNotAttached',
  cause: 'The pod asks for secondary networks, but started before Byway or Multus was in place on its node',
  cure: 'Delete the pod, so that it is made again',
};

const NOTHING_TO_ADOPT_BY: Problem = {
  reason: 'RecordLost',
  cause:
    "The pod has secondary interfaces, but no record on its node and no network-status to say which networks they are on, so it doesn't follow their Services",
  cure: "Delete the pod, and check that the attachments' IPAM has released its addresses",
};

/** Says what is amiss with the pods that lack the record that they should have: in an Event, and on the Lease. */
export class MissingRecords {
  readonly #queue: WorkQueue;
  readonly #unattachedSinceMs = new Map<string, number>();
  /** The pods whose record was lost for good. */
  readonly #lost = new Set<string>();

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly leaseWriter: LeaseWriter,
    private readonly locator: NetnsLocator,
  ) {
    this.#queue = new WorkQueue(context, { name: 'missing-records', concurrency: 1 });
    context.caches.pods.onChange((before, after, key) => {
      if (before && before.uid !== after?.uid) this.#unattachedSinceMs.delete(before.uid);
      this.#queue.add(key);
    });
    sandboxManager.onChange(({ records }, _gone, before) => {
      for (const { pod } of [...records, ...before]) if (pod) this.#queue.add(keyOf(pod));
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run((key, running) => this.#reconcile(key, running), signal);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const pod = this.context.caches.pods.get(key);
    const { problem, isLost = false } = pod ? await this.#judge(pod) : {};
    if (isLost !== this.#lost.has(key)) {
      if (isLost) this.#lost.add(key);
      else this.#lost.delete(key);
      this.leaseWriter.setProblem('lost-records', describeLost([...this.#lost].sort()));
    }
    if (pod === undefined || problem === undefined) return;
    this.#queue.addAfter(key, EVENT_REFRESH_MS);
    await this.context.events.warn(Resources.pods, pod, problem, signal);
  }

  async #judge(pod: LocalPod): Promise<{ problem?: Problem; isLost?: boolean }> {
    const known = this.sandboxManager.recordsOf(pod);
    const adopted = known.find(({ delegatesLost }) => delegatesLost);
    if (adopted) return { problem: cannotRelease(adopted), isLost: this.#hadRecord(pod) };
    if (known.length > 0 || !isUnattached(pod)) return {};

    const sinceMs = this.#unattachedSinceMs.get(pod.uid) ?? performance.now();
    this.#unattachedSinceMs.set(pod.uid, sinceMs);
    const leftMs = sinceMs + GRACE_MS - performance.now();
    if (leftMs > 0) {
      this.#queue.addAfter(keyOf(pod), leftMs);
      return {};
    }
    const place = await this.locator.locate(pod);
    const kernel =
      place.kind === 'found' ? await withNamespaceAt(place, this.context.hostRoot, readLinks) : undefined;
    const asked = interfacesAskedFor(pod);
    if (!kernel?.links.some(({ name }) => asked.includes(name))) return { problem: STARTED_TOO_EARLY };
    return { problem: NOTHING_TO_ADOPT_BY, isLost: this.#hadRecord(pod) };
  }

  /** Goes by what only root writes. A pod's owner can forge its annotations, and its links and routes too. */
  #hadRecord(pod: LocalPod): boolean {
    return interfacesAskedFor({ ...pod, networks: this.locator.networksAttachedTo(pod) }).length > 0;
  }
}

function interfacesAskedFor({ networks, namespace }: LocalPod): string[] {
  try {
    return parseNetworksAnnotation(networks, namespace).map((request) => request.interface);
  } catch {
    return []; // Byway would have attached nothing.
  }
}

function cannotRelease({ links = [] }: StoredRecord): Problem {
  const held = links.map(
    ({ attachment, identity }) =>
      `${identity?.addresses.map(formatAddress).join(', ') || 'whatever it holds'} on ${attachment}`,
  );
  return {
    reason: 'RecordLost',
    cause: `Byway lost its record of the pod while no agent ran. The pod follows its Services again, but deleting it won't release ${held.join(' and ')}`,
    cure: "When you delete the pod, release that in the attachment's IPAM by hand",
    dedupKey: 'delegates',
  };
}

function describeLost(pods: readonly string[]): string | undefined {
  if (pods.length === 0) return undefined;
  const more = pods.length > MAX_NAMED_PODS ? ` and ${pods.length - MAX_NAMED_PODS} more` : '';
  const names = pods.slice(0, MAX_NAMED_PODS).join(', ') + more;
  return `the record is lost of ${names}, whose addresses must be released by hand: see the RecordLost Events`;
}
