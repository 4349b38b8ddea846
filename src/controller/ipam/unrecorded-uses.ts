import { isCredible } from '../../diagnosis/duplicate-addresses';
import type { AttachmentInfo } from '../../diagnosis/objects/attachment';
import { keyOf } from '../../kube/objects';
import { podAddressName } from '../../model/api/pod-address';
import { type Address, formatAddress } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { givesAddress, isInRange, type PodRange } from '../../model/npwg/ipam-config';
import { attachmentLookupOf } from '../caches/attachment-lookup';
import type { ListedAddress, ScheduledPod } from '../caches/scheduled-pods';
import type { IpamContext } from './context';

const ALL = 'all';

export interface UnrecordedUse extends ListedAddress {
  readonly pod: ScheduledPod;
  readonly range: PodRange;
}

/**
 * Finds the addresses in Byway's ranges that pods list and that have no PodAddress. A pod's owner writes those lists,
 * so a pod is believed only so far that it gains nothing that it couldn't ask for.
 */
export class UnrecordedUses {
  readonly #podsByAddress;
  readonly #withRanges;

  constructor(private readonly context: IpamContext) {
    const { scheduledPods, attachments } = context.caches;
    this.#podsByAddress = scheduledPods.index((pod) => pod.addresses.map(({ address }) => address));
    this.#withRanges = attachments.index(({ ipam }) => (ipam.podRanges.length > 0 ? [ALL] : []));
  }

  /** Those that have a range of Byway's. */
  get attachments(): ReadonlySet<AttachmentInfo> {
    return this.#withRanges.get(ALL);
  }

  /** Every address that some pod lists. */
  listed(): Address[] {
    return [...this.#podsByAddress.terms()] as Address[];
  }

  /** The likeliest holder comes first. */
  of(address: Address): UnrecordedUse[] {
    return [...this.#podsByAddress.get(address)]
      .flatMap((pod) => this.ofPod(pod, address))
      .sort(
        (a, b) =>
          Number(b.pod.started) - Number(a.pod.started) || a.pod.createdAt.localeCompare(b.pod.createdAt),
      );
  }

  ofPod(pod: ScheduledPod, address: Address): UnrecordedUse[] {
    const { caches, addressesByPod } = this.context;
    // A pod's next sandbox gets what was adopted for it, which must not be a load balancer's.
    if (caches.allocations.get(formatAddress(address))?.ours) return [];
    const entries = pod.addresses.filter((each) => each.address === address && each.confirmed !== false);
    const uses = [...new Map(entries.map((each) => [each.attachment, each])).values()].flatMap((entry) =>
      this.#attachmentsGiving(entry).flatMap((giver) => {
        const range = giver.ipam.podRanges.find((each) => givesAddress(each, address));
        if (!range || caches.podAddresses.get(podAddressName({ ...range, address }))) return [];
        const held = [...addressesByPod.get(keyOf(pod))].filter(
          (object) => isInRange(range, object) && object.holders.some(({ uid }) => uid === pod.runtimeUid),
        );
        return held.length < this.#limitOf(pod, entry, giver) ? { ...entry, pod, range } : [];
      }),
    );
    return [...new Map(uses.map((use) => [use.range.networkName, use])).values()];
  }

  /** How many addresses of one range the pod may have. */
  #limitOf(pod: ScheduledPod, { attachment, confirmed }: ListedAddress, giver: AttachmentInfo): number {
    const { caches } = this.context;
    const mayAsk = (name: AttachmentName, requested = pod.requested): boolean =>
      isCredible({ pod: { ...pod, requested }, attachment: name }, attachmentLookupOf(caches));
    // Its attachment was deleted, perhaps to come back under another name.
    if (!caches.attachments.get(attachment))
      return Number(pod.started && mayAsk(nameOf(giver), [nameOf(giver)]));
    // Else it has the link by Multus's defaults, or from before the attachment was closed to it.
    return mayAsk(attachment) ? pod.requested.length : Number(pod.started && confirmed === true);
  }

  /** The attachments of Byway's that could put the address on the network that the pod is on. */
  #attachmentsGiving({ attachment, address }: ListedAddress): AttachmentInfo[] {
    const { attachments, networks } = this.context.caches;
    const own = attachments.get(attachment);
    if (own === undefined) return [...this.attachments];
    if (own.ipam.podRanges.some((range) => givesAddress(range, address))) return [own];
    const { networkName } = own.ipam;
    const isOwnRange = givesAddress({ parts: own.ipam.ranges }, address);
    return [...this.attachments].filter((other) => {
      if (networkName !== undefined && networkName !== other.ipam.networkName) return false;
      return (
        (networkName !== undefined && isOwnRange) ||
        networks.keyOf(attachment) === networks.keyOf(nameOf(other)) ||
        (own.sharedLink !== undefined && own.sharedLink === other.sharedLink)
      );
    });
  }
}

function nameOf(attachment: AttachmentInfo): AttachmentName {
  return keyOf(attachment) as AttachmentName;
}
