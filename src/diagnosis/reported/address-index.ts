import { Index } from '../../kube/store';
import type { ReporterRecord } from '../../model/api/reporter-records';
import type { Address } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { addressUsesOf } from '../duplicate-addresses';
import type { InstanceInfo } from '../objects/instance';
import type { PodInfo } from '../objects/pod';
import { guestOf, isLauncherOf } from './guest';
import type { Guest } from './guest-readiness';

/** A guest's or a pod's word that it has an address. */
export interface AddressUser {
  /** The instance's, or else the pod's. */
  readonly uid: string;
  /** The guest's active launcher, or the pod itself. */
  readonly pod: PodInfo;
  readonly guest?: string;
  readonly attachment: AttachmentName;
  /** Its `network-status` has it. */
  readonly isListed?: boolean;
  /** Moreover, the node's agent confirms the link. */
  readonly isConfirmed?: boolean;
}

type KeyedRecord = readonly [uid: string, record: ReporterRecord];

/** Pods, instances and records by their addresses, so that judging one address takes no look at the others. */
export class AddressIndex {
  readonly #pods = new Map<string, PodInfo>();
  readonly #instances = new Map<string, InstanceInfo>();
  readonly #records = new Map<string, KeyedRecord>();
  readonly #podsByInstance = new Index<PodInfo>(({ launcher }) => (launcher ? [launcher.instance] : []));
  readonly #podsByAddress = new Index<PodInfo>(addressesOfPod);
  readonly #instancesByAddress = new Index<InstanceInfo>(({ interfaces }) =>
    interfaces.flatMap(({ addresses }) => addresses),
  );
  readonly #recordsByAddress = new Index<KeyedRecord>(([, record]) =>
    record.addresses.map(({ address }) => address),
  );

  updatePod(before: PodInfo | undefined, after: PodInfo | undefined): void {
    if (before) this.#pods.delete(before.uid);
    if (after) this.#pods.set(after.uid, after);
    this.#podsByInstance.update(before, after);
    this.#podsByAddress.update(before, after);
  }

  updateInstance(before: InstanceInfo | undefined, after: InstanceInfo | undefined): void {
    if (before) this.#instances.delete(before.uid);
    if (after) this.#instances.set(after.uid, after);
    this.#instancesByAddress.update(before, after);
  }

  setRecord(uid: string, record: ReporterRecord | undefined): void {
    const entry = record && ([uid, record] as const);
    this.#recordsByAddress.update(this.#records.get(uid), entry);
    if (entry) this.#records.set(uid, entry);
    else this.#records.delete(uid);
  }

  recordOf(uid: string): ReporterRecord | undefined {
    return this.#records.get(uid)?.[1];
  }

  records(): KeyedRecord[] {
    return [...this.#records.values()];
  }

  guest(uid: string): Guest | undefined {
    const instance = this.#instances.get(uid);
    return instance && guestOf(instance, this.#podsByInstance.get(uid));
  }

  /** Absent for a launcher. */
  plainPod(uid: string): PodInfo | undefined {
    const pod = this.#pods.get(uid);
    return pod && this.reporterOf(pod) === uid ? pod : undefined;
  }

  /** The UID under which a pod is judged: its instance's, or its own. */
  reporterOf(pod: PodInfo): string {
    const instance = this.#instances.get(pod.launcher?.instance ?? '');
    return instance && isLauncherOf(instance, pod) ? instance.uid : pod.uid;
  }

  /** Those that carry an instance's label, rightly or not. */
  podsLabelled(instance: string): ReadonlySet<PodInfo> {
    return this.#podsByInstance.get(instance);
  }

  isReporter(pod: PodInfo): boolean {
    return (
      this.reporterOf(pod) !== pod.uid || pod.links.some(({ late }) => late) || this.#records.has(pod.uid)
    );
  }

  /** The UIDs of all that have something to judge. */
  reporters(): Set<string> {
    const pods = [...this.#pods.values()].filter((pod) => this.isReporter(pod));
    return new Set([...pods.map((pod) => this.reporterOf(pod)), ...this.#records.keys()]);
  }

  /** The UIDs of those whose verdict may depend on who else has the address. */
  reportersOf(address: Address): string[] {
    return [
      ...[...this.#recordsByAddress.get(address)].map(([uid]) => uid),
      ...[...this.#instancesByAddress.get(address)].map(({ uid }) => uid),
      ...[...this.#podsByAddress.get(address)].flatMap(({ uid, links }) =>
        links.some(({ late }) => late?.includes(address)) ? uid : [],
      ),
    ];
  }

  /** What a guest says that it has. */
  reportedBy(instance: string): Address[] {
    return this.#instances.get(instance)?.interfaces.flatMap(({ addresses }) => addresses) ?? [];
  }

  /** Whether it is a pod's on the primary network, or the node's of a pod that uses the host's. */
  isPrimary(address: Address): boolean {
    for (const { primary } of this.#podsByAddress.get(address)) if (primary.includes(address)) return true;
    return false;
  }

  /** Lazy, as thousands may report one address, and the first that counts settles it. */
  *usersOf(address: Address): Generator<AddressUser> {
    for (const [uid, record] of this.#recordsByAddress.get(address))
      for (const each of record.addresses)
        if (each.address === address) yield* this.#user(uid, each.attachment);
    for (const pod of this.#podsByAddress.get(address)) {
      for (const { attachment, addresses, unlisted, confirmed } of pod.links) {
        const isListed = addresses.includes(address);
        if (isListed || unlisted?.includes(address))
          yield { uid: this.reporterOf(pod), pod, attachment, isListed, isConfirmed: isListed && confirmed };
      }
    }
    for (const { uid, interfaces } of this.#instancesByAddress.get(address))
      for (const each of interfaces)
        if (each.addresses.includes(address)) yield* this.#user(uid, each.attachment);
  }

  #user(uid: string, attachment: AttachmentName): AddressUser[] {
    const guest = this.guest(uid);
    const pod = guest?.active ?? this.plainPod(uid);
    return pod ? [{ uid, pod, guest: guest?.instance.name, attachment }] : [];
  }
}

/** A pod that is terminating may still answer at them. */
export function addressesOfPod(pod: PodInfo): Address[] {
  return [...pod.primary, ...addressUsesOf({ ...pod, terminating: false }).map(({ address }) => address)];
}
