/** The addresses that Byway's IPAM has given to each interface of a pod. They outlast the pod's sandboxes. */
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { NamedAddress } from '../model/api/pod-address';
import { type ContainerId, isContainerId } from '../model/container-id';
import { hasCode } from '../model/errors';
import type { PodReference } from '../model/sandbox-record';
import { isJsonObject, isString } from '../model/typed-json';
import { readVersioned, UNFINISHED_SUFFIX, UnusableFile, writeVersioned } from './files';
import type { StateLayout } from './layout';
import { isMountView, isNetns, isPodReference, type StoredRecord } from './record-format';
import { isIfname, isPrefix, listOf, oneOf, optional, shape } from './shapes';

/** Leaves room in a file's name for a namespace and an interface. */
const MAX_UID_LENGTH = 128;

/** The sandbox that was last given the addresses. */
export interface AddressSandbox extends Pick<StoredRecord, 'netns' | 'vantage'> {
  readonly containerId: ContainerId;
  /** Its DEL has come. The caller removes the link only afterwards. */
  readonly deleted?: true;
}

export interface AddressRecord {
  readonly pod?: PodReference;
  /** The pod's, or the container's ID where the runtime passes none. */
  readonly uid: string;
  readonly ifname: string;
  readonly addresses: readonly (NamedAddress & { readonly prefixLength: number })[];
  /** Another launcher of its virtual machine held them when they were given. */
  readonly shared?: true;
  /** Absent where the agent wrote the record from PodAddresses. */
  readonly sandbox?: AddressSandbox;
}

function isRecordedAddress(value: unknown): boolean {
  return (
    isJsonObject(value) &&
    isString(value.networkName) &&
    isPrefix({ address: value.address, length: value.prefixLength })
  );
}

export const isAddressRecord = shape<AddressRecord>({
  pod: optional(isPodReference),
  uid: isContainerId,
  ifname: isIfname,
  addresses: listOf(isRecordedAddress),
  shared: oneOf(undefined, true),
  sandbox: optional(
    shape<AddressSandbox>({
      containerId: isContainerId,
      netns: isNetns,
      vantage: optional(isMountView),
      deleted: oneOf(undefined, true),
    }),
  ),
});

/** Names a record. It has the namespace because a pod's owner can make up the UID of a mirror pod. */
export function addressKeyOf(namespace: string | undefined, uid: string, ifname: string): string {
  return `${namespace ?? ''}_${uid.slice(-MAX_UID_LENGTH)}_${ifname}`;
}

/** Held while a record changes, and by the plugin from before it asks the agent until it has written the answer. */
export function addressLockPath(layout: StateLayout, key: string): string {
  return join(layout.addresses, `${key}.lock`);
}

/** A damaged record counts as absent: its PodAddresses say the same. One from a newer release throws. */
export function readAddressRecord(layout: StateLayout, key: string): AddressRecord | undefined {
  try {
    return readVersioned(pathOf(layout, key), isAddressRecord);
  } catch (error) {
    if (error instanceof UnusableFile && error.kind === 'damaged') return undefined;
    throw error;
  }
}

export function writeAddressRecord(layout: StateLayout, key: string, record: AddressRecord): void {
  writeVersioned(pathOf(layout, key), record, { durable: true });
}

export function removeAddressRecord(layout: StateLayout, key: string): void {
  for (const suffix of ['', UNFINISHED_SUFFIX]) rmSync(pathOf(layout, key) + suffix, { force: true });
}

/** Also those of which a killed plugin has left only a lock or half a file. */
export function listAddressKeys(layout: StateLayout): string[] {
  try {
    const keys = readdirSync(layout.addresses).flatMap(
      (file) => /^(.+)\.(?:lock|json|json\.tmp)$/.exec(file)?.[1] ?? [],
    );
    return [...new Set(keys)];
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw error;
  }
}

function pathOf(layout: StateLayout, key: string): string {
  return join(layout.addresses, `${key}.json`);
}
