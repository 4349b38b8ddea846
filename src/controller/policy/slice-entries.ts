/** What one PeerSlice should hold. Pure. */
import { holderAmong, type PeerAddress } from '../../diagnosis/peer-addresses';
import type { PeerPod } from '../../diagnosis/objects/peer-pod';
import type { PeerSliceEntry } from '../../model/api/peer-slice';
import { formatAddress } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { SelectorUse } from './selector-uses';

/** etcd takes 1.5 MiB. A slice that it refused would go on allowing what it did. */
const MAX_SLICE_BYTES = 1_000_000;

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
    .map(([, all]): Peer => {
      const holder = holderAmong(all);
      const network = networkOf(holder.attachment);
      const isOnNetwork = ({ attachments }: SelectorUse): boolean =>
        attachments.has(holder.attachment) || [...attachments].some((each) => networkOf(each) === network);
      return { holder, uses: usesOf(holder.pod).filter(isOnNetwork) };
    });
  for (const leftOut: string[] = []; ;) {
    const entries = entriesOf(peers);
    if (JSON.stringify(entries).length <= MAX_SLICE_BYTES) return { entries, leftOut };
    const heaviest = heaviestNamespace(peers);
    leftOut.push(heaviest);
    peers = peers.map(({ holder, uses }) => ({
      holder,
      uses: uses.filter(({ namespace }) => namespace !== heaviest),
    }));
  }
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

function heaviestNamespace(peers: readonly Peer[]): string {
  const weights = new Map<string, number>();
  for (const { namespace, ports } of peers.flatMap(({ uses }) => uses))
    weights.set(namespace, (weights.get(namespace) ?? 0) + 1 + ports.size);
  return [...weights].reduce((most, each) => (each[1] > most[1] ? each : most))[0];
}
