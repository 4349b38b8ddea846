import { Index } from '../../kube/store';
import type { ReporterRecord } from '../../model/api/reporter-records';
import type { Address } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { type AddressUse, addressUsesOf, type PodAddress } from '../duplicate-addresses';
import type { InstanceInfo } from '../objects/instance';
import type { PodInfo } from '../objects/pod';
import { guestOf, isLauncherOf } from './guest';
import type { Guest } from './guest-readiness';
import { type AttachmentFilter, UseIndex } from './use-index';

/** A guest's or a pod's word that it has an address. */
export interface AddressUser {
  /** The instance's, or else the pod's. */
  readonly uid: string;
  /** The guest's active launcher, or the pod itself. */
  readonly pod: PodInfo;
  readonly guest?: string;
  readonly attachment: AttachmentName;
}

type KeyedRecord = readonly [uid: string, record: ReporterRecord];
type OwnedUse = AddressUse & { readonly uid: string };

/** Pods, instances and records by their addresses, so that judging one address takes no look at the others. */
export class AddressIndex {
  readonly #pods = new Map<string, PodInfo>();
  readonly #instances = new Map<string, InstanceInfo>();
  readonly #records = new Map<string, ReporterRecord>();
  readonly #podsByInstance = new Index<PodInfo>(({ launcher }) => (launcher ? [launcher.instance] : []));
  readonly #podsByPrimary = new Index<PodInfo>(({ primary }) => primary);
  readonly #listed = new UseIndex<PodAddress<PodInfo>>();
  readonly #unlisted = new UseIndex<PodAddress<PodInfo>>();
  readonly #reported = new UseIndex<OwnedUse>();
  readonly #recorded = new UseIndex<OwnedUse>();

  updatePod(before: PodInfo | undefined, after: PodInfo | undefined): void {
    if (before) {
      this.#pods.delete(before.uid);
      for (const index of [this.#listed, this.#unlisted]) index.set(before.uid, []);
    }
    if (after) {
      this.#pods.set(after.uid, after);
      const uses = usesOfPod(after);
      this.#listed.set(
        after.uid,
        uses.filter(({ listed, confirmed }) => listed && confirmed !== false),
      );
      this.#unlisted.set(
        after.uid,
        uses.filter(({ listed }) => !listed),
      );
    }
    this.#podsByInstance.update(before, after);
    this.#podsByPrimary.update(before, after);
  }

  updateInstance(before: InstanceInfo | undefined, after: InstanceInfo | undefined): void {
    if (before) {
      this.#instances.delete(before.uid);
      this.#reported.set(before.uid, []);
    }
    if (!after) return;
    this.#instances.set(after.uid, after);
    this.#reported.set(after.uid, usesOfInstance(after));
  }

  setRecord(uid: string, record: ReporterRecord | undefined): void {
    this.#recorded.set(uid, record?.addresses.map((each) => ({ ...each, uid })) ?? []);
    if (record) this.#records.set(uid, record);
    else this.#records.delete(uid);
  }

  recordOf(uid: string): ReporterRecord | undefined {
    return this.#records.get(uid);
  }

  records(): KeyedRecord[] {
    return [...this.#records];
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
  reportersOf(address: Address, isNear: AttachmentFilter): string[] {
    const words = [...this.#recorded.at(address, isNear), ...this.#reported.at(address, isNear)];
    return [
      ...words.map(({ uid }) => uid),
      ...[...this.#unlisted.at(address, isNear)].map(({ pod }) => pod.uid),
    ];
  }

  /** What a guest says that it has. */
  reportedBy(instance: string): readonly AddressUse[] {
    return this.#reported.of(instance);
  }

  /** Whether it is a pod's on the primary network, or the node's of a pod that uses the host's. */
  isPrimary(address: Address): boolean {
    return this.#podsByPrimary.get(address).size > 0;
  }

  /** Pods whose `network-status` has it, unless their node's agent denies the link. */
  *listersOf(address: Address, isNear: AttachmentFilter): Generator<AddressUser> {
    for (const use of this.#listed.at(address, isNear)) yield { ...use, uid: this.reporterOf(use.pod) };
  }

  /** Lazy, as thousands may report one address, and the first that counts settles it. */
  *usersOf(address: Address, isNear: AttachmentFilter): Generator<AddressUser> {
    for (const use of this.#recorded.at(address, isNear)) yield* this.#user(use);
    yield* this.listersOf(address, isNear);
    for (const use of this.#unlisted.at(address, isNear)) yield { ...use, uid: this.reporterOf(use.pod) };
    for (const use of this.#reported.at(address, isNear)) yield* this.#user(use);
  }

  #user({ uid, attachment }: OwnedUse): AddressUser[] {
    const guest = this.guest(uid);
    const pod = guest?.active ?? this.plainPod(uid);
    return pod ? [{ uid, pod, guest: guest?.instance.name, attachment }] : [];
  }
}

/** A pod that is terminating may still answer at them. */
export function usesOfPod(pod: PodInfo): PodAddress<PodInfo>[] {
  return addressUsesOf<PodInfo>({ ...pod, terminating: false });
}

export function usesOfInstance({ uid, interfaces }: InstanceInfo): OwnedUse[] {
  return interfaces.flatMap(({ attachment, addresses }) =>
    addresses.map((address) => ({ uid, attachment, address })),
  );
}
