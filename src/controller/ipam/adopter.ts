import { isCredible } from '../../diagnosis/duplicate-addresses';
import type { AttachmentInfo } from '../../diagnosis/objects/attachment';
import { KeyedMutex } from '../../ipam/keyed-mutex';
import { inParallel, pause, runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { ADOPTED_ATTACHMENTS, CONFIG_SETTLE_MS } from '../../model/api/adopted-attachments';
import { podAddressName } from '../../model/api/pod-address';
import { reservationOf } from '../../model/api/reservation';
import { type Address, formatAddress } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { givesAddress, isInRange, type PodRange } from '../../model/npwg/ipam-config';
import { attachmentLookupOf } from '../caches/attachment-lookup';
import type { ListedAddress, ScheduledPod } from '../caches/scheduled-pods';
import { type IpamContext, readPod } from './context';

const ALL = 'all';
const WRITES_AT_ONCE = 16;

interface Use extends ListedAddress {
  readonly pod: ScheduledPod;
  readonly range: PodRange;
}

/** Gives a PodAddress to each address in a range of Byway's that a running pod has from another IPAM plugin. */
export class AddressAdopter {
  readonly #addresses: WorkQueue;
  readonly #surveys: WorkQueue;
  readonly #mutex = new KeyedMutex();
  readonly #podsByAddress;
  readonly #withRanges;
  /** The generation of each attachment, by UID, that this term has told the agents of. */
  #adopted: Readonly<Record<string, string>> = {};
  #isLeading = false;

  constructor(private readonly context: IpamContext) {
    const { scheduledPods, attachments, podAddresses } = context.caches;
    this.#addresses = new WorkQueue(context, { name: 'adopted-addresses', concurrency: 4 });
    this.#surveys = new WorkQueue(context, { name: 'adopted-attachments', concurrency: 1 });
    this.#podsByAddress = scheduledPods.index((pod) => pod.addresses.map(({ address }) => address));
    this.#withRanges = attachments.index(({ ipam }) => (ipam.podRanges.length > 0 ? [ALL] : []));
    const mark = (address: Address): void => {
      if (this.#isLeading && this.#withRanges.get(ALL).size > 0) this.#addresses.add(address);
    };
    scheduledPods.onChange((_before, after) => after?.addresses.forEach(({ address }) => mark(address)));
    podAddresses.onChange((before, after) => before && !after && mark(before.address));
    attachments.onChange(() => this.#surveys.add(ALL));
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#adopted = {};
    this.#isLeading = true;
    this.#surveys.add(ALL);
    await runTogether(signal, [
      (term) => this.#addresses.run((address) => this.#adopt(address as Address, false, term), term),
      (term) => this.#surveys.run(() => this.#survey(term), term),
    ]);
    this.#isLeading = false;
  }

  /** Adopts all that pods have now, and then tells the agents that PodAddresses are complete. */
  async #survey(signal: AbortSignal): Promise<void> {
    const { caches, client } = this.context;
    const attachments = [...this.#withRanges.get(ALL)];
    const changed = attachments.filter(({ uid, generation }) => this.#adopted[uid] !== String(generation));
    if (changed.length === 0) return;
    if (changed.some(({ generation }) => generation > 1)) await pause(CONFIG_SETTLE_MS, signal);
    await caches.catchUpWithPods(signal);
    const tasks = [...this.#podsByAddress.terms()].map(
      (address) => () => this.#adopt(address as Address, true, signal),
    );
    const errors = await inParallel(tasks, WRITES_AT_ONCE);
    if (errors.length > 0) throw errors[0];
    const data = Object.fromEntries(attachments.map(({ uid, generation }) => [uid, String(generation)]));
    await client.apply(Resources.configMaps, { metadata: ADOPTED_ATTACHMENTS, data }, signal);
    this.#adopted = data;
  }

  async #adopt(address: Address, isSurvey: boolean, signal: AbortSignal): Promise<void> {
    const uses = [...this.#podsByAddress.get(address)].flatMap((pod) => this.#unrecorded(pod, address));
    // Between surveys, a terminating pod without a PodAddress is one whose agent has just released it.
    const isDue = (pod: ScheduledPod): boolean => isSurvey || uses.length > 1 || !pod.terminating;
    // A pod's next sandbox gets what was adopted for it, which must not be a load balancer's.
    if (uses.length === 0 || this.context.caches.allocations.get(formatAddress(address))?.ours) return;
    for (const cached of new Set(uses.sort(mostCredibleFirst).map(({ pod }) => pod))) {
      // How many a pod may have depends on how many it has.
      await this.#mutex.run(keyOf(cached), async () => {
        if (!isDue(cached) || this.#unrecorded(cached, address).length === 0) return;
        const pod = await readPod(this.context, cached, signal);
        for (const use of pod && isDue(pod) ? this.#unrecorded(pod, address) : [])
          await this.#create(use, signal);
      });
    }
  }

  async #create({ pod, range, address, interface: ifname }: Use, signal: AbortSignal): Promise<void> {
    const { namespace, name, nodeName: node, runtimeUid: uid, instance } = pod;
    const wanted = {
      networkName: range.networkName,
      address,
      prefixLength: range.subnet.length,
      holder: { node, namespace, pod: name, uid, interface: ifname, instance, adopted: true },
      reservedFor: reservationOf(pod, ifname),
    };
    if (await this.context.addresses.create(wanted, signal))
      this.context.log.info({ address: podAddressName(wanted), pod: keyOf(pod) }, 'adopted an address');
  }

  /** The pod's uses of the address that lack a PodAddress, and that are to be believed. */
  #unrecorded(pod: ScheduledPod, address: Address): Use[] {
    const { caches, addressesByPod } = this.context;
    const listed = pod.addresses.filter((each) => each.address === address);
    // One entry for each attachment, however often it is repeated.
    return [...new Map(listed.map((each) => [each.attachment, each])).values()].flatMap((each) =>
      this.#rangesOf(each).flatMap((range) => {
        if (caches.podAddresses.get(podAddressName({ ...range, address }))) return [];
        // A pod has one address of a range for each time that it asks for the attachment, whatever else it lists.
        const requests = pod.requested.filter((name) =>
          this.#rangesOf({ attachment: name, address }).includes(range),
        );
        const held = [...addressesByPod.get(keyOf(pod))].filter(
          (object) => isInRange(range, object) && object.holders.some(({ uid }) => uid === pod.runtimeUid),
        );
        const isBelieved =
          held.length < Math.max(1, requests.length) &&
          isCredible({ ...each, pod }, attachmentLookupOf(caches));
        return isBelieved ? { ...each, pod, range } : [];
      }),
    );
  }

  /** For each `network_name`, a range that must not give this address again. */
  #rangesOf({ attachment, address }: Pick<ListedAddress, 'attachment' | 'address'>): PodRange[] {
    const own = this.context.caches.attachments.get(attachment);
    const holds = (range: PodRange): boolean => givesAddress(range, address);
    const direct = own?.ipam.podRanges.find(holds);
    if (direct) return [direct];
    const ranges = [...this.#withRanges.get(ALL)]
      .filter((other) => !own || this.#shareAddresses(own, other))
      .flatMap(({ ipam }) => ipam.podRanges.filter(holds));
    return [...new Map(ranges.map((range) => [range.networkName, range])).values()];
  }

  /** Where the pod's attachment has no `network_name`, the wire decides. */
  #shareAddresses(own: AttachmentInfo, other: AttachmentInfo): boolean {
    if (own.ipam.networkName !== undefined) return own.ipam.networkName === other.ipam.networkName;
    const [a, b] = [own, other].map((each) =>
      this.context.caches.networks.keyOf(keyOf(each) as AttachmentName),
    );
    return a === b || (own.sharedLink !== undefined && own.sharedLink === other.sharedLink);
  }
}

/** A pod that lists a neighbour's address must not take it. */
function mostCredibleFirst(a: Use, b: Use): number {
  return (
    Number(b.confirmed ?? false) - Number(a.confirmed ?? false) ||
    a.pod.createdAt.localeCompare(b.pod.createdAt)
  );
}
