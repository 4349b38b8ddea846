/** What becomes of a connection that two gateways know differently. Pure. */
import { IPS } from '../../linux/conntrack';
import type { ConntrackEntry } from '../../linux/conntrack-entries';
import type { Address } from '../../model/net/address';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';

/** `ESTABLISHED` in the kernel's numbering. The states before it are the handshake's, and those after it close. */
const ESTABLISHED = new Map<number, number>([
  [PROTOCOL_NUMBER.TCP, 3],
  [PROTOCOL_NUMBER.SCTP, 4],
]);

export type MergeAction = 'keep' | 'update' | 'replace' | 'delete';
/** The key of the message that brought an entry. */
export type EntrySource = 'table' | 'changed' | 'expired';

export function phaseOf({ protocol, state }: ConntrackEntry): 'opening' | 'open' | 'closing' {
  const established = ESTABLISHED.get(protocol);
  if (state === undefined || established === undefined || state === established) return 'open';
  return state < established ? 'opening' : 'closing';
}

export interface LocalUse {
  /** Packets have passed the local entry in the last seconds. */
  readonly isInUse: boolean;
  /** The sender had heard of it before the two lost touch. Otherwise it speaks of an earlier one with those ports. */
  readonly wasShared: boolean;
}

export function mergeAction(
  local: ConntrackEntry,
  { isInUse, wasShared }: LocalUse,
  received: ConntrackEntry,
  source: EntrySource,
): MergeAction {
  if (local.reply.join() !== received.reply.join()) return source === 'changed' ? 'replace' : 'keep';
  if (source === 'expired') return isInUse ? 'keep' : 'delete';
  const [ours, theirs] = [phaseOf(local), phaseOf(received)];
  if (source === 'table') return theirs === 'closing' && ours === 'open' && wasShared ? 'update' : 'keep';
  // The handshake may have ended here, while the news of its start was on the way.
  if (theirs === 'opening' && ours === 'open') return 'keep';
  return ours === theirs && isInUse && received.seconds < local.seconds ? 'keep' : 'update';
}

/** Whether an entry can never carry a connection. `members` are the gateways' own addresses. */
export function isDead(entry: ConntrackEntry, members: ReadonlySet<Address>): boolean {
  const { protocol, original, reply, status } = entry;
  // Its replies go to a gateway that is gone, or to whoever has that address now.
  if (reply[2] !== original[0] && reply[2] !== original[2] && !members.has(reply[2])) return true;
  // It was taken up in midstream, and its backend has not even reset it.
  return protocol === PROTOCOL_NUMBER.TCP && phaseOf(entry) === 'open' && (status & IPS.SEEN_REPLY) === 0;
}
