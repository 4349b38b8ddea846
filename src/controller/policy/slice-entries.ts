/** What one PeerSlice should hold. Pure. */
import { holderAmong, type PeerAddress } from '../../diagnosis/peer-addresses';
import type { PeerPod } from '../../diagnosis/objects/peer-pod';
import type { PeerSliceEntry } from '../../model/api/peer-slice';
import { append } from '../../model/groups';
import { formatAddress } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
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
}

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
  for (const [namespace, weight] of [...heaviestFirst(peers), ['', 0] as const]) {
    const entries = weight > MAX_NAMESPACE_WEIGHT ? undefined : entriesOf(peers);
    if (entries && JSON.stringify(entries).length <= MAX_SLICE_BYTES) return { entries, leftOut };
    leftOut.push(namespace);
    peers = peers.map((peer) => ({ ...peer, uses: peer.uses.filter((use) => use.namespace !== namespace) }));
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
    { holder, uses },
    ...others.map(([attachment, own]) => ({ holder: { ...holder, attachment }, uses: own })),
  ];
}

function entriesOf(peers: readonly Peer[]): PeerSliceEntry[] {
  const entries = new Map<string, PeerSliceEntry & { addresses: string[] }>();
  for (const { holder, uses } of peers) {
    if (uses.length === 0) continue;
    const ports = holder.pod.namedPorts.filter(({ name }) => uses.some((use) => use.ports.has(name)));
    const selectors = [...new Set(uses.map(({ selector }) => selector.id))].sort();
    const shared = { attachment: holder.attachment, selectors, ...(ports.length > 0 && { ports }) };
    const [key, address] = [JSON.stringify(shared), formatAddress(holder.address)];
    if (!entries.get(key)?.addresses.push(address)) entries.set(key, { ...shared, addresses: [address] });
  }
  return [...entries.values()];
}

function heaviestFirst(peers: readonly Peer[]): [namespace: string, weight: number][] {
  const weights = new Map<string, number>();
  for (const { namespace, ports } of peers.flatMap(({ uses }) => uses))
    weights.set(namespace, (weights.get(namespace) ?? 0) + 1 + ports.size);
  return [...weights].sort((a, b) => b[1] - a[1]);
}
