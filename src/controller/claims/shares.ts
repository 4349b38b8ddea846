import { formatAddress } from '../../model/net/address';
import type { Share } from '../../model/api/balancer';
import { append } from '../../model/groups';
import type { Binding } from './binder';
import type { Room } from './capacity';
import { grantPorts, MAX_BALANCER_PORTS } from './port-grants';
import type { PortWish } from './port-requests';
import type { Problem } from '../../model/problem';

export interface Shares {
  readonly byRoom: ReadonlyMap<Room, readonly Share[]>;
  /** The wishes that were refused a port. */
  readonly refused: ReadonlyMap<PortWish, Problem>;
}

/** `wishes` are by the ID of their demand. */
export function composeShares(
  bindings: readonly Binding[],
  wishes: ReadonlyMap<string, readonly PortWish[]>,
): Shares {
  const byRoom = new Map<Room, Share[]>();
  const refused = new Map<PortWish, Problem>();
  const portCounts = new Map<Room, number>();
  const count = (room: Room, more = 0): number => {
    portCounts.set(room, (portCounts.get(room) ?? 0) + more);
    return portCounts.get(room) ?? 0;
  };
  for (const { present } of bindings) if (present) count(present.room, present.share.ports.length);

  for (const { demand, present, granted } of bindings) {
    if (!granted?.addresses.length) continue;
    const { id, type, claim } = demand;
    const { room, addresses, bandwidth } = granted;
    const grant = grantPorts(present?.share, wishes.get(id) ?? [], MAX_BALANCER_PORTS - count(room));
    count(room, grant.ports.length - (present?.share.ports.length ?? 0));
    for (const [wish, fault] of grant.refused) refused.set(wish, fault);
    append(byRoom, room, {
      id,
      type,
      claim,
      addresses: addresses.map(formatAddress),
      bandwidth,
      ports: grant.ports,
    });
  }
  for (const shares of byRoom.values()) shares.sort((a, b) => (a.id < b.id ? -1 : 1));
  return { byRoom, refused };
}
