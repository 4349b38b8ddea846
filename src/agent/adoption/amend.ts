import { isDeepStrictEqual } from 'node:util';
import type { ContainerId } from '../../state/layout';
import type { StoredRecord } from '../../state/record';
import type { RecordedLink } from '../../state/sandbox-record';
import { isSamePod, type LocalPod } from '../pods';
import type { Place } from './locate';

/** Stands for the interface in the key of a record that no plugin call made. */
const ADOPTED = 'byway-adopted';

interface Adoption {
  readonly pod: LocalPod;
  readonly containerId: ContainerId;
  readonly place: Place;
  readonly links: readonly RecordedLink[];
}

/** The record to write so that every link is in one of the container's, if any needs writing. */
export function amendment(
  records: readonly StoredRecord[],
  { pod, containerId, place, links }: Adoption,
): StoredRecord | undefined {
  const isOpen = (record: StoredRecord): boolean => record.phase === 'ready' && record.origin !== 'attached';
  if (!records.every((record) => isOpen(record) && isSamePod(record.pod, pod))) return undefined;
  const holder =
    records.find((record) => record.links === undefined) ??
    records.find(({ origin }) => origin === 'adopted');
  const covered = new Set(
    records.flatMap((record) => (record === holder ? [] : (record.links ?? []))).map(({ ifname }) => ifname),
  );
  const rest = links.filter(({ ifname }) => !covered.has(ifname));
  if (holder) {
    const amended = { ...holder, links: rest, netns: place.netns };
    return isDeepStrictEqual(holder, amended) ? undefined : amended;
  }
  if (rest.length === 0) return undefined;
  return {
    containerId,
    ifname: ADOPTED,
    origin: 'adopted',
    phase: 'ready',
    createdAt: new Date().toISOString(),
    pod: { namespace: pod.namespace, name: pod.name, uid: pod.runtimeUid },
    netns: place.netns,
    links: rest,
  };
}
