import type { SliceContent } from '../../diagnosis/objects/slice';
import type { DesiredEndpoint, Ports } from '../../diagnosis/desired-endpoints';

const MAX_SLICE_ENDPOINTS = 100;
const NO_PORTS: Ports = { list: [], key: '' };

/** One slice as it should be. */
export interface Packed<S> {
  /** Absent: it is to be created. */
  readonly slice?: S;
  /** Absent: it is to be deleted. */
  ports?: Ports;
  readonly members: DesiredEndpoint[];
  changed: boolean;
  /** It gives up an endpoint that another slice takes, so must be written after that one. */
  readonly yields: boolean;
}

/** Spreads one family's members over its slices, and disturbs as few of those as it can. */
export function pack<S extends { readonly ours: SliceContent }>(
  members: readonly DesiredEndpoint[],
  slices: readonly S[],
): Packed<S>[] {
  const unplaced = new Map(members.map((member) => [member.podUid, member]));
  const packed = slices.map((slice) => keepMembers(slice, unplaced));

  const open = new Map<string, Packed<S>>();
  for (const member of unplaced.values()) {
    let target = open.get(member.ports.key);
    if (!target || isFull(target)) open.set(member.ports.key, (target = findRoom(packed, member.ports)));
    target.members.push(member);
    target.changed = true;
  }

  // An empty slice tells readers that the Service has no endpoint, rather than that none is known yet.
  if (members.length === 0) {
    const placeholder = findRoom(packed, NO_PORTS);
    placeholder.changed ||= placeholder.slice?.ours.portsKey !== NO_PORTS.key;
  }
  return packed;
}

function keepMembers<S extends { readonly ours: SliceContent }>(
  slice: S,
  unplaced: Map<string, DesiredEndpoint>,
): Packed<S> {
  const members: DesiredEndpoint[] = [];
  // If the Service's ports have changed for all of them, the slice changes with them.
  const wanted = slice.ours.endpoints.flatMap(([podUid]) => unplaced.get(podUid)?.ports.key ?? []);
  const portsKey = wanted.includes(slice.ours.portsKey) ? slice.ours.portsKey : wanted[0];
  let changed = portsKey !== undefined && portsKey !== slice.ours.portsKey;
  let yields = false;
  for (const [podUid, fingerprint] of slice.ours.endpoints) {
    const member = unplaced.get(podUid);
    if (member && member.ports.key === portsKey && members.length < MAX_SLICE_ENDPOINTS) {
      members.push(member);
      unplaced.delete(podUid);
      changed ||= member.fingerprint !== fingerprint;
    } else {
      changed = true;
      yields ||= member !== undefined;
    }
  }
  return { slice, ports: members[0]?.ports, members, changed, yields };
}

/** Prefers a slice that is being written anyway, then the fullest, then an empty one, then a new one. */
function findRoom<S>(packed: Packed<S>[], ports: Ports): Packed<S> {
  // Were one slice both to give and to take, two that swap endpoints could be written in no safe order.
  const usable = packed.filter((each) => !each.yields && !isFull(each));
  const [shared] = usable
    .filter((each) => each.ports?.key === ports.key)
    .sort((a, b) => Number(b.changed) - Number(a.changed) || b.members.length - a.members.length);
  const room = shared ?? usable.find((each) => !each.ports);
  if (room) return Object.assign(room, { ports });
  const created = { ports, members: [], changed: true, yields: false };
  packed.push(created);
  return created;
}

function isFull(packed: Packed<unknown>): boolean {
  return packed.members.length >= MAX_SLICE_ENDPOINTS;
}
