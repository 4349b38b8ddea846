/** A PeerSlice tells agents which addresses the policies' selectors stand for, so that none watches other nodes' pods. */
import { append } from '../groups';
import { type Address, parseAddresses } from '../net/address';
import type { NamedPort } from '../net/protocol';
import { type AttachmentName, isAttachmentName } from '../npwg/attachment-name';
import type { ClosedPorts } from '../policy/closed-ports';

/** Addresses of pods that the same selectors match. */
export interface PeerSliceEntry {
  readonly attachment: string;
  /** Their IDs. */
  readonly selectors: readonly string[];
  /** Those of the pods' ports that an egress rule names. */
  readonly ports?: readonly NamedPort[];
  /** Their ports to which gateways forward for no other namespace's Service. */
  readonly closed?: ClosedPorts;
  readonly addresses: readonly string[];
}

const SLICES = 128;

/** By the address alone, so that one write takes it from one pod and gives it to the next. */
export function peerSliceOf(address: Address): string {
  return `peers-${parseInt(address.slice(-2), 16) % SLICES}`;
}

export interface ParsedPeers extends Omit<PeerSliceEntry, 'attachment' | 'closed' | 'addresses'> {
  readonly attachment: AttachmentName;
  readonly addresses: readonly Address[];
}

export function readPeerSlice({ entries = [] }: { readonly entries?: readonly PeerSliceEntry[] }): {
  readonly entries: readonly ParsedPeers[];
  readonly closed: ClosedAddresses;
} {
  return {
    closed: closedAddressesIn(entries),
    entries: entries.flatMap(({ attachment, selectors, ports, addresses }) =>
      isAttachmentName(attachment)
        ? { attachment, selectors, ports, addresses: parseAddresses(addresses) }
        : [],
    ),
  };
}

export type ClosedAddresses = ReadonlyMap<Address, readonly (ClosedPorts & { attachment: AttachmentName })[]>;

export function closedAddressesIn(entries: readonly PeerSliceEntry[]): ClosedAddresses {
  const found = new Map<Address, (ClosedPorts & { attachment: AttachmentName })[]>();
  for (const { attachment, closed, addresses } of entries) {
    if (!closed || !isAttachmentName(attachment)) continue;
    const entry = { ...closed, attachment };
    for (const address of parseAddresses(addresses)) append(found, address, entry);
  }
  return found;
}
