/** What one PeerSlice should hold. Pure. */
import { holderAmong, type PeerAddress } from '../../diagnosis/peer-addresses';
import type { PeerPod } from '../../diagnosis/objects/peer-pod';
import type { PeerSliceEntry } from '../../model/api/peer-slice';
import { append } from '../../model/groups';
import { formatAddress } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { ClosedPorts } from '../../model/policy/closed-ports';
import type { SelectorUse } from './selector-uses';

/** etcd takes 1.5 MiB. A slice that it refused would go on allowing what it did. */
const MAX_SLICE_BYTES = 1_000_000;
/** In addresses times the namespace's selectors that match them. Every agent holds them all. */
const MAX_NAMESPACE_WEIGHT = 10_000;

export interface SliceEntries {
  readonly entries: readonly PeerSliceEntry[];
  /** The namespaces whose selectors took the most room, and were left out for lack of it. */
  readonly leftOut: readonly string[];
}

interface Peer {
  readonly holder: PeerAddress;
  readonly uses: readonly SelectorUse[];
  readonly closed?: ClosedPorts;
}

/** A namespace's closed ports are weighed apart from its selectors, which others' pods can make heavy. */
const CLOSED = '/closed';

export function sliceEntriesOf(
  addresses: Iterable<PeerAddress>,
  usesOf: (pod: PeerPod) => readonly SelectorUse[],
  networkOf: (attachment: AttachmentName) => string,
): SliceEntries {
  const rivals = new Map<string, [PeerAddress, ...PeerAddress[]]>();
  for (const each of addresses) {
    const key = `${each.address} ${networkOf(each.attachment)}`;
    if (!rivals.get(key)?.push(each)) rivals.set(key, [each]);
  }
  let peers = [...rivals]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([, all]) => {
      const holder = holderAmong(all);
      return peersAt(holder, usesOf(holder.pod), networkOf, (network) =>
        rivals.has(`${holder.address} ${network}`),
      );
    });
  const leftOut: string[] = [];
  for (const [part, weight] of [...heaviestFirst(peers), ['', 0] as const]) {
    const entries = weight > MAX_NAMESPACE_WEIGHT ? undefined : entriesOf(peers);
    if (entries && JSON.stringify(entries).length <= MAX_SLICE_BYTES) return { entries, leftOut };
    leftOut.push(part.replace(CLOSED, ''));
    peers = peers.map(({ holder, uses, closed }) => ({
      holder,
      uses: uses.filter((use) => use.namespace !== part),
      closed: closed && closed.namespace + CLOSED !== part ? closed : undefined,
    }));
  }
  return { entries: [], leftOut };
}

/** On its own network, and for a policy that lists others too on each of those where no pod has the address. */
function peersAt(
  holder: PeerAddress,
  all: readonly SelectorUse[],
  networkOf: (attachment: AttachmentName) => string,
  isTakenOn: (network: string) => boolean,
): Peer[] {
  const network = networkOf(holder.attachment);
  const uses = all.filter(
    ({ attachments }) =>
      attachments.has(holder.attachment) || [...attachments].some((each) => networkOf(each) === network),
  );
  const elsewhere = new Map<AttachmentName, SelectorUse[]>();
  for (const use of uses.filter(({ selector }) => selector.across))
    for (const each of use.attachments) if (!isTakenOn(networkOf(each))) append(elsewhere, each, use);
  const others = [...elsewhere].sort(([a], [b]) => (a < b ? -1 : 1));
  return [
    { holder, uses, closed: holder.closed },
    ...others.map(([attachment, own]) => ({ holder: { ...holder, attachment }, uses: own })),
  ];
}

function entriesOf(peers: readonly Peer[]): PeerSliceEntry[] {
  const entries = new Map<string, PeerSliceEntry & { addresses: string[] }>();
  for (const { holder, uses, closed } of peers) {
    if (uses.length === 0 && !closed) continue;
    const ports = holder.pod.namedPorts.filter(({ name }) => uses.some((use) => use.ports.has(name)));
    const selectors = [...new Set(uses.map(({ selector }) => selector.id))].sort();
    const shared = {
      attachment: holder.attachment,
      selectors,
      ...(ports.length > 0 && { ports }),
      ...(closed && { closed }),
    };
    const [key, address] = [JSON.stringify(shared), formatAddress(holder.address)];
    if (!entries.get(key)?.addresses.push(address)) entries.set(key, { ...shared, addresses: [address] });
  }
  return [...entries.values()];
}

function heaviestFirst(peers: readonly Peer[]): [part: string, weight: number][] {
  const weights = new Map<string, number>();
  const add = (part: string, weight: number): unknown => weights.set(part, (weights.get(part) ?? 0) + weight);
  for (const { uses, closed } of peers) {
    for (const { namespace, ports } of uses) add(namespace, 1 + ports.size);
    if (closed) add(closed.namespace + CLOSED, closed.ports?.length ?? 1);
  }
  return [...weights].sort((a, b) => b[1] - a[1]);
}
