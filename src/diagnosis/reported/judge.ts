import { podAddressName } from '../../model/api/pod-address';
import type { Address } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { mayBeOn } from '../duplicate-addresses';
import type { PodInfo } from '../objects/pod';
import type { PodAddressInfo } from '../objects/pod-address';
import type { AddressRefusal } from '../objects/pod-links';
import type { AddressIndex, AddressUser } from './address-index';
import { judgeGuest } from './guest';
import { judgeLateAddresses } from './late-addresses';
import { neighboursOf, type NetworkObjects, type ReservedAddresses, reservedOn } from './reserved-addresses';
import type { AddressClaim, ReporterVerdict } from './verdict';

export interface AddressOwners extends NetworkObjects {
  podAddress(name: string): PodAddressInfo | undefined;
  isNodeAddress(address: Address): boolean;
  /** For clusters that have no ServiceCIDRs. */
  isClusterIP(address: Address): boolean;
  /** The reader may not see all of this, and so accepts only what the controller has. */
  readonly isPartial?: boolean;
}

interface Reporter {
  readonly uid: string;
  readonly namespace: string;
  /** A guest's launchers, or the pod itself. */
  readonly pods: readonly PodInfo[];
}

type RefusalCause = Omit<AddressRefusal, 'address'>;

/**
 * Decides at which addresses guests and pods become backends. It changes nothing. Whoever is recorded at an address
 * keeps it against others' word, but not against IPAM; an address that two report, and neither is recorded at, is refused to both.
 * Make another when the `NetworkObjects` change.
 */
export class ReportJudge {
  readonly #reserved = new Map<AttachmentName, ReservedAddresses>();

  constructor(
    private readonly index: AddressIndex,
    private readonly owners: AddressOwners,
  ) {}

  /** By the UID of an instance or a pod. Absent if that is gone, or reports nothing. */
  verdictOn(uid: string, nowMs: number): ReporterVerdict | undefined {
    const record = this.index.recordOf(uid);
    const guest = this.index.guest(uid);
    const pod = guest?.active ?? this.index.plainPod(uid);
    if (!pod || !this.index.isReporter(pod)) return undefined;
    const reporter = { uid, namespace: pod.namespace, pods: guest?.launchers ?? [pod] };
    const judge = (claim: AddressClaim): AddressRefusal | undefined => {
      const cause = this.#refusal(reporter, claim);
      return cause && { address: claim.address, ...cause };
    };
    return guest ? judgeGuest(guest, record, judge, nowMs) : judgeLateAddresses(pod, record, judge);
  }

  /** Whether PodAddresses of that `network_name` bear on the attachment. */
  allocatesIn(attachment: AttachmentName, networkName: string): boolean {
    return this.#reservedOn(attachment).networkNames.includes(networkName);
  }

  #refusal(reporter: Reporter, claim: AddressClaim): RefusalCause | undefined {
    const { attachment, address, givenTo, isRecorded } = claim;
    // What a launcher's network-status lists counts as it does for any pod.
    if (reporter.pods.some(({ uid }) => uid === givenTo)) return undefined;
    const reserved = this.#reservedOn(attachment);
    const use = reserved.useOf(address);
    if (use !== undefined && use !== 'range') return { use };
    if (this.owners.isClusterIP(address)) return { use: 'cluster-ip' };
    if (this.owners.isNodeAddress(address) || this.index.isPrimary(address)) return { use: 'primary' };

    const allocated = reserved.networkNames.flatMap(
      (networkName) => this.owners.podAddress(podAddressName({ networkName, address })) ?? [],
    );
    if (allocated.some((each) => isHeldBy(each, reporter, givenTo))) return undefined;
    // An adopted address rests on its pod's own word.
    if (allocated.some(({ holders, reservedFor }) => reservedFor ?? holders.some(({ adopted }) => !adopted)))
      return { use: 'allocated' };
    if (isRecorded && use === undefined && !reserved.mayBeGiven(address)) return undefined;
    return this.#rivalry(reporter, claim, use === 'range');
  }

  #rivalry(reporter: Reporter, claim: AddressClaim, isInRange: boolean): RefusalCause | undefined {
    const { attachment, address, isRecorded, givenTo } = claim;
    // It had it first, or brought it from an earlier launcher. It is its own until IPAM gives it to a pod.
    const isKept = isRecorded && (!isInRange || givenTo !== undefined);
    const isNear = neighboursOf(attachment, this.owners);
    const users =
      isKept || isInRange ? this.index.listersOf(address, isNear) : this.index.usersOf(address, isNear);
    for (const user of users) {
      if (!this.#isRival(user, reporter)) continue;
      const name = user.guest ? `virtual machine ${user.guest}` : `pod ${user.pod.name}`;
      return { use: 'taken', by: user.pod.namespace === reporter.namespace ? name : undefined };
    }
    if (isKept) return undefined;
    if (isInRange) return { use: 'range' };
    return this.owners.isPartial ? { use: 'unknown' } : undefined;
  }

  /** Another namespace's word counts only if isolation lets its pod on the network: it can write the agent's report too. */
  #isRival({ uid, pod, attachment }: AddressUser, reporter: Reporter): boolean {
    if (uid === reporter.uid) return false;
    if (pod.namespace === reporter.namespace) return true;
    const link = pod.links.find((each) => each.attachment === attachment);
    const isOn = link ? link.confirmed !== false : pod.requested.includes(attachment);
    return isOn && mayBeOn(pod, attachment, this.owners);
  }

  #reservedOn(attachment: AttachmentName): ReservedAddresses {
    const reserved = this.#reserved.get(attachment) ?? reservedOn(attachment, this.owners);
    // Tenants can name any number of attachments that don't exist.
    if (this.owners.attachment(attachment)) this.#reserved.set(attachment, reserved);
    return reserved;
  }
}

function isHeldBy(
  { holders }: PodAddressInfo,
  { uid, namespace, pods }: Reporter,
  givenTo: string | undefined,
): boolean {
  return holders.some(
    (holder) =>
      !holder.adopted &&
      holder.namespace === namespace &&
      (holder.instance === uid || holder.uid === givenTo || pods.some((pod) => pod.uid === holder.uid)),
  );
}
