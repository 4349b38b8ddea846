import type { SliceContent } from '../../diagnosis/objects/slice';
import type { DesiredEndpoint, SlicePorts } from '../../diagnosis/desired-endpoints';

const MAX_SLICE_ENDPOINTS = 100;
const NO_PORTS: SlicePorts = { list: [], key: '' };

/** One slice as it should be. */
export interface PackedSlice<S> {
  /** Absent: it is to be created. */
  readonly slice?: S;
  /** Absent: it is to be deleted. */
  ports?: SlicePorts;
  readonly endpoints: DesiredEndpoint[];
  changed: boolean;
  /** It gives up an endpoint that another slice takes, so must be written after that one. */
  readonly losesEndpoint: boolean;
}

/** Spreads one family's endpoints over its slices, and disturbs as few of those as it can. */
export function pack<S extends { readonly ours: SliceContent }>(
  endpoints: readonly DesiredEndpoint[],
  slices: readonly S[],
): PackedSlice<S>[] {
  const unplaced = new Map(endpoints.map((desired) => [desired.podUid, desired]));
  // A guest that has migrated is another pod's, and keeps its place.
  const guests = new Map(
    endpoints.flatMap(({ isGuest, endpoint, podUid }) =>
      isGuest ? [[endpoint.addresses[0], podUid] as const] : [],
    ),
  );
  const held = slices.map(({ ours }) =>
    guests.size === 0
      ? ours.endpoints
      : ours.endpoints.map(
          ([podUid, fingerprint, address]) =>
            [unplaced.has(podUid) ? podUid : (guests.get(address) ?? podUid), fingerprint] as const,
        ),
  );
  const packed = slices.map((slice, index) => keepEndpoints(slice, held[index] ?? [], unplaced));

  const open = new Map<string, PackedSlice<S>>();
  for (const desired of unplaced.values()) {
    let target = open.get(desired.ports.key);
    if (!target || isFull(target)) open.set(desired.ports.key, (target = findSlice(packed, desired.ports)));
    target.endpoints.push(desired);
    target.changed = true;
  }

  // An empty slice tells readers that the Service has no endpoint, rather than that none is known yet.
  if (endpoints.length === 0) {
    const placeholder = findSlice(packed, NO_PORTS);
    placeholder.changed ||= placeholder.slice?.ours.portsKey !== NO_PORTS.key;
  }
  return packed;
}

function keepEndpoints<S extends { readonly ours: SliceContent }>(
  slice: S,
  held: SliceContent['endpoints'],
  unplaced: Map<string, DesiredEndpoint>,
): PackedSlice<S> {
  const endpoints: DesiredEndpoint[] = [];
  // If the Service's ports have changed for all of them, the slice changes with them.
  const wanted = held.flatMap(([podUid]) => unplaced.get(podUid)?.ports.key ?? []);
  const portsKey = wanted.includes(slice.ours.portsKey) ? slice.ours.portsKey : wanted[0];
  let changed = portsKey !== undefined && portsKey !== slice.ours.portsKey;
  let losesEndpoint = false;
  for (const [podUid, fingerprint] of held) {
    const desired = unplaced.get(podUid);
    if (desired && desired.ports.key === portsKey && endpoints.length < MAX_SLICE_ENDPOINTS) {
      endpoints.push(desired);
      unplaced.delete(podUid);
      changed ||= desired.fingerprint !== fingerprint;
    } else {
      changed = true;
      losesEndpoint ||= desired !== undefined;
    }
  }
  return { slice, ports: endpoints[0]?.ports, endpoints, changed, losesEndpoint };
}

/** Prefers a slice that is being written anyway, then the fullest, then an empty one, then a new one. */
function findSlice<S>(packed: PackedSlice<S>[], ports: SlicePorts): PackedSlice<S> {
  // Were one slice both to give and to take, two that swap endpoints could be written in no safe order.
  const usable = packed.filter((each) => !each.losesEndpoint && !isFull(each));
  const [shared] = usable
    .filter((each) => each.ports?.key === ports.key)
    .sort((a, b) => Number(b.changed) - Number(a.changed) || b.endpoints.length - a.endpoints.length);
  const found = shared ?? usable.find((each) => !each.ports);
  if (found) return Object.assign(found, { ports });
  const created = { ports, endpoints: [], changed: true, losesEndpoint: false };
  packed.push(created);
  return created;
}

function isFull(packed: PackedSlice<unknown>): boolean {
  return packed.endpoints.length >= MAX_SLICE_ENDPOINTS;
}
