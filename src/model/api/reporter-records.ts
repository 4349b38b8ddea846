/**
 * Who had a reported address first. The controller keeps that in ConfigMaps of its own namespace, as tenants can write
 * everything else that would tell: pods, VirtualMachineInstances and EndpointSlices.
 */
import { type Address, formatAddress, parseAddress } from '../net/address';
import { type AttachmentName, isAttachmentName } from '../npwg/attachment-name';
import { isString, objectInJson, objectsIn } from '../typed-json';

/** An address at which a guest or a pod was accepted. */
export interface RecordedAddress {
  readonly attachment: AttachmentName;
  /** The instance's name for the network, or the pod's interface. Absent: any link on the attachment. */
  readonly link?: string;
  readonly address: Address;
  /** The UID of the launcher pod that IPAM gave it to. */
  readonly givenTo?: string;
}

/** Kept under the UID of a VirtualMachineInstance or a pod. */
export interface ReporterRecord {
  readonly addresses: readonly RecordedAddress[];
  /** The UID of the launcher pod in which the guest was last ready. */
  readonly readyIn?: string;
  /** Since when a guest that migrates has not been seen ready. */
  readonly unreadySinceMs?: number;
}

const PREFIX = 'byway-reported-addresses-';
const SHARDS = 16;
const MAX_DATA_BYTES = 1_000_000;

/** A ConfigMap holds 1 MiB, and is written whole. */
export function configMapOf(uid: string): string {
  return PREFIX + ((parseInt(uid.slice(-1), 36) || 0) % SHARDS).toString(SHARDS);
}

/** A copy under another name holds no records. */
export function holdsRecords(configMap: string): boolean {
  return configMap === configMapOf(configMap);
}

/** One ConfigMap's `data`. Tenants write the names in a record, so the largest are left out if not all fit. */
export function dataOf(
  records: readonly (readonly [uid: string, record: ReporterRecord])[],
): Record<string, string> {
  const entries = records.map(([uid, record]) => {
    const text = formatReporterRecord(record);
    return { uid, text, bytes: Buffer.byteLength(uid + text) };
  });
  let total = 0;
  const fitting = entries
    .sort((a, b) => a.bytes - b.bytes)
    .filter(({ bytes }) => (total += bytes) <= MAX_DATA_BYTES);
  return Object.fromEntries(fitting.map(({ uid, text }) => [uid, text]));
}

export function formatReporterRecord(record: ReporterRecord): string {
  const addresses = record.addresses.map((each) => ({ ...each, address: formatAddress(each.address) }));
  return JSON.stringify({ ...record, addresses });
}

/** Leaves out what makes no sense. */
export function parseReporterRecord(text: string): ReporterRecord {
  const { addresses, readyIn, unreadySinceMs } = objectInJson(text) ?? {};
  const textOf = (value: unknown): string | undefined => (isString(value) ? value : undefined);
  return {
    addresses: objectsIn(addresses).flatMap(({ attachment, link, address: spelled, givenTo }) => {
      const address = parseAddress(textOf(spelled) ?? '');
      return address && isAttachmentName(attachment)
        ? { attachment, link: textOf(link), address, givenTo: textOf(givenTo) }
        : [];
    }),
    readyIn: textOf(readyIn),
    unreadySinceMs: Number.isSafeInteger(unreadySinceMs) ? Number(unreadySinceMs) : undefined,
  };
}

/** The records in one ConfigMap, each with its UID. */
export function recordsIn(data: Readonly<Record<string, string>> = {}): [string, ReporterRecord][] {
  return Object.entries(data).map(([uid, text]) => [uid, parseReporterRecord(text)]);
}
