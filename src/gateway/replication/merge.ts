/** What becomes of a connection that two gateways know differently. Pure. */
import type { ConntrackEntry } from '../../linux/conntrack-entries';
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

/** `isInUse`: packets have passed the local entry since the members last heard of it. */
export function mergeAction(
  local: ConntrackEntry,
  isInUse: boolean,
  received: ConntrackEntry,
  source: EntrySource,
): MergeAction {
  if (local.reply.join() !== received.reply.join()) return source === 'changed' ? 'replace' : 'keep';
  if (source === 'expired') return isInUse ? 'keep' : 'delete';
  const [ours, theirs] = [phaseOf(local), phaseOf(received)];
  if (source === 'table') return theirs === 'closing' && ours === 'open' && !isInUse ? 'update' : 'keep';
  // The handshake may have ended here, while the news of its start was on the way.
  if (theirs === 'opening' && ours === 'open') return 'keep';
  return ours === theirs && isInUse && received.seconds < local.seconds ? 'keep' : 'update';
}
