import { isDeepStrictEqual } from 'node:util';
import { runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import type { Index } from '../../kube/store';
import { WorkQueue } from '../../kube/work-queue';
import {
  addressGivenTwice,
  addressUsesOf,
  type AttachmentLookup,
  duplicateAddresses,
} from '../../diagnosis/duplicate-addresses';
import type { PodInfo } from '../../diagnosis/objects/pod';
import { attachmentLookupOf } from '../caches/attachment-lookup';
import type { ControllerContext } from '../context';
import { WarningEvents } from '../warning-events';
import { transient } from '../problems';

/** Pods that share an address are judged together no more often than this, however many they are. */
const DEBOUNCE_MS = 200;

/** Tells both pods that have one address. Neither leaves its Services, as the other's claim may be forged. */
export class DuplicateAddressesCheck {
  readonly #queue: WorkQueue;
  readonly #warnings: WarningEvents;
  readonly #podsByAddress: Index<PodInfo>;
  readonly #cluster: AttachmentLookup;
  /** For each address that is given twice, the keys of its warnings. */
  readonly #reported = new Map<string, ReadonlySet<string>>();

  constructor(context: ControllerContext) {
    const { caches } = context;
    this.#queue = new WorkQueue(context, { name: 'duplicates', concurrency: 1 });
    this.#warnings = new WarningEvents(context, 'duplicate-events', Resources.pods);
    this.#podsByAddress = caches.pods.index(addressesOf);
    caches.pods.onChange((before, after) => this.#mark([...addressesOf(before), ...addressesOf(after)]));
    caches.onNetworksChange(() => this.#mark(this.#podsByAddress.terms()));
    caches.attachments.onChange((_before, _after, key) => {
      for (const pod of caches.podsByAttachment.get(key)) this.#mark(addressesOf(pod));
    });
    const podsByNode = caches.pods.index(({ nodeName, links }) =>
      nodeName && links.length > 0 ? [nodeName] : [],
    );
    caches.agentLeases.onChange((before, after) => {
      if (isDeepStrictEqual(before?.globalNamespaces, after?.globalNamespaces)) return;
      for (const pod of podsByNode.get((after ?? before)?.node ?? '')) this.#mark(addressesOf(pod));
    });
    this.#cluster = attachmentLookupOf(caches);
  }

  run(signal: AbortSignal): Promise<void> {
    this.#reported.clear();
    this.#mark(this.#podsByAddress.terms());
    return runTogether(signal, [
      (term) => this.#queue.run((address) => this.#check(address), term),
      (term) => this.#warnings.run(term),
    ]);
  }

  #mark(addresses: Iterable<string>): void {
    for (const address of addresses) {
      if (this.#podsByAddress.get(address).size > 1 || this.#reported.has(address))
        this.#queue.addAfter(address, DEBOUNCE_MS);
    }
  }

  #check(address: string): void {
    const uses = [...this.#podsByAddress.get(address)].flatMap((pod) =>
      addressUsesOf(pod).filter((use) => use.address === address),
    );
    const keys = new Set<string>();
    for (const duplicate of duplicateAddresses(uses, this.#cluster)) {
      const { pod, attachment } = duplicate;
      const problem = addressGivenTwice(duplicate, pod.namespace);
      const key = `${keyOf(pod)} ${attachment} ${address}`;
      keys.add(key);
      // The watch may report the address's next holder before the last one's deletion.
      this.#warnings.set(key, pod, transient([problem]));
    }
    for (const key of this.#reported.get(address) ?? [])
      if (!keys.has(key)) this.#warnings.set(key, undefined);
    if (keys.size > 0) this.#reported.set(address, keys);
    else this.#reported.delete(address);
  }
}

function addressesOf(pod: PodInfo | undefined): string[] {
  return pod ? addressUsesOf(pod).map(({ address }) => address) : [];
}
