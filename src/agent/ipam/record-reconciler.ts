import { isDeepStrictEqual } from 'node:util';
import type { PodAddressInfo } from '../../diagnosis/objects/pod-address';
import { isSameHolder, type PodAddressClient } from '../../ipam/pod-address-client';
import { Resources } from '../../kube/resources';
import { type AddressHolder, type NamedAddress, podAddressName } from '../../model/api/pod-address';
import { reservationOf } from '../../model/api/reservation';
import { formatAddress, parsePrefix } from '../../model/net/address';
import {
  addressLockPath,
  type AddressRecord,
  readAddressRecord,
  removeAddressRecord,
  writeAddressRecord,
} from '../../state/address-records';
import { FileLock } from '../../state/file-lock';
import type { AgentContext } from '../context';
import { holderOf, mayHold } from './requester';
import { localPodOf, needOf } from './still-needed';

export interface Holding {
  readonly object: PodAddressInfo;
  readonly holder: AddressHolder;
}

/** `again`: something is under way, and no event may tell of its end. */
export type Outcome = 'done' | 'again';

/**
 * Keeps one interface's address record and its PodAddresses in step, and releases both when its pod is gone. The
 * plugin trusts a record without asking, so an address always enters the record last and leaves it first.
 */
export class RecordReconciler {
  constructor(
    private readonly context: AgentContext,
    private readonly addresses: PodAddressClient,
  ) {}

  /** No allocation for the same key may run meanwhile. */
  async reconcile(key: string, held: readonly Holding[], signal: AbortSignal): Promise<Outcome> {
    const read = this.#locked(key, () => ({ record: readAddressRecord(this.context.layout, key) }));
    if (read === undefined) return 'again';
    const stored = read.record;
    const record = stored ?? recordOf(held);
    const need = record ? await needOf(this.context, record) : 'none';
    if (record === undefined || need === 'none') {
      if (!this.#replace(key, stored, undefined)) return 'again';
      for (const each of held) await this.#release(each, signal);
      return 'done';
    }
    // Only the plugin knows all that a link has. A record of ours takes in whatever the interface holds.
    const isIncomplete = !record.sandbox && (!stored || unlistedIn(record, held).length > 0);
    const isInStep = await (isIncomplete
      ? this.#write(key, stored, held, signal)
      : this.#follow(key, record, held, signal));
    return isInStep && need === 'pod' ? 'done' : 'again';
  }

  /** The record was lost, or the address was adopted. The renewal proves that the cache is right. */
  async #write(
    key: string,
    stored: AddressRecord | undefined,
    held: readonly Holding[],
    signal: AbortSignal,
  ): Promise<boolean> {
    for (const { object, holder } of held) await this.addresses.hold(object, holder, signal);
    return this.#replace(key, stored, recordOf(held));
  }

  async #follow(
    key: string,
    record: AddressRecord,
    held: readonly Holding[],
    signal: AbortSignal,
  ): Promise<boolean> {
    // They are of an earlier config, or of an ADD that failed. An adopted one is in use under another `network_name`.
    for (const each of unlistedIn(record, held)) if (!each.holder.adopted) await this.#release(each, signal);
    const lost: NamedAddress[] = [];
    for (const address of record.addresses) {
      const isHeld = held.some(({ object }) => object.name === podAddressName(address));
      if (!isHeld && !(await this.#restore(record, address, signal))) lost.push(address);
    }
    if (lost.length === 0) return true;
    const kept = record.addresses.filter((address) => !lost.includes(address));
    if (!this.#replace(key, record, { ...record, addresses: kept })) return false;
    for (const address of lost) await this.#warnOfLoss(record, address, signal);
    return true;
  }

  /** Someone deleted the PodAddress. Resolves to false if another has the address by now. */
  async #restore(
    record: AddressRecord,
    address: AddressRecord['addresses'][number],
    signal: AbortSignal,
  ): Promise<boolean> {
    const pod = localPodOf(this.context, record);
    const holder = holderOf(this.context.nodeName, record, pod);
    const object = await this.addresses.read(address, signal);
    if (object?.holders.some((each) => isSameHolder(each, holder))) return true;
    const reservedFor = pod && reservationOf(pod, record.ifname);
    if (object && !mayHold(object, { holder, reservedFor })) return false;
    if (object) await this.addresses.hold(object, holder, signal);
    else if (!(await this.addresses.create({ ...address, holder, reservedFor }, signal)))
      throw new Error(`${podAddressName(address)} was created meanwhile`);
    this.context.log.warn({ address: podAddressName(address) }, 'restored the PodAddress of a running pod');
    return true;
  }

  async #warnOfLoss(record: AddressRecord, { address }: NamedAddress, signal: AbortSignal): Promise<void> {
    const problem = {
      reason: 'AddressLost',
      cause: `The PodAddress of ${formatAddress(address)} on ${record.ifname} was deleted, and the address has been given to another`,
      cure: 'Delete the pod, or restart a static one, so that it gets an address of its own',
    };
    const pod = localPodOf(this.context, record);
    if (pod) await this.context.events.warn(Resources.pods, pod, problem, signal);
    else this.context.log.warn({ uid: record.uid }, problem.cause);
  }

  async #release({ object, holder }: Holding, signal: AbortSignal): Promise<void> {
    await this.addresses.release(object, holder, signal);
    this.context.log.debug({ address: object.name, pod: holder.pod }, 'released an address');
  }

  /** Does nothing, and says so, if the plugin has come between. */
  #replace(key: string, before: AddressRecord | undefined, after: AddressRecord | undefined): boolean {
    const { layout } = this.context;
    const replaced = this.#locked(key, () => {
      if (!isDeepStrictEqual(readAddressRecord(layout, key), before)) return false;
      if (after) writeAddressRecord(layout, key, after);
      else removeAddressRecord(layout, key);
      return true;
    });
    return replaced === true;
  }

  /** Never across a request, which would hold up a pod that needs no API server. */
  #locked<T>(key: string, work: () => T): T | undefined {
    const lock = FileLock.tryTake(addressLockPath(this.context.layout, key));
    try {
      return lock && work();
    } finally {
      lock?.remove();
    }
  }
}

function unlistedIn({ addresses }: AddressRecord, held: readonly Holding[]): Holding[] {
  const listed = new Set(addresses.map(podAddressName));
  return held.filter(({ object, holder }) => !holder.contested && !listed.has(object.name));
}

function recordOf(held: readonly Holding[]): AddressRecord | undefined {
  if (held[0] === undefined) return undefined;
  const { namespace, pod: name, uid, interface: ifname } = held[0].holder;
  return {
    pod: namespace === undefined || name === undefined ? undefined : { namespace, name, uid },
    uid,
    ifname,
    addresses: held
      .filter(({ holder }) => !holder.contested)
      .map(({ object: { networkName, address, cidr } }) => ({
        networkName,
        address,
        prefixLength: parsePrefix(cidr)?.length ?? 0,
      })),
  };
}
