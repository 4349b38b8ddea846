import { type Address, familyOf } from '../../model/address';
import { NO_FRONTS } from '../difference';
import { SLOT_COUNT } from '../identifiers';
import type { AttachedNetwork, Path, Plan } from '../plan';
import { numberKeys } from './numbering';
import { isOnLink, keepingLayout } from './plan';

/** A gateway that forwards to a pod with the client's address, and the pod's way to its network. */
export interface Forwarder {
  /** As hex. */
  readonly mac: string;
  /** The gateway's own. */
  readonly addresses: readonly Address[];
  readonly egress: AttachedNetwork['egress'];
}

/** A pod's networks take their slots from the bottom. */
const FIRST_RETURN_SLOT = SLOT_COUNT / 2;

/**
 * Adds to a backend's plan a way back through each of these gateways. Pure. Give the oldest first: an agent
 * that has just started has no `previous`, and a newcomer must not take a slot from them even then.
 */
export function withReturnPaths(plan: Plan, forwarders: readonly Forwarder[], previous?: Plan): Plan {
  if (forwarders.length === 0) return plan;
  const first = Math.max(FIRST_RETURN_SLOT, ...plan.paths.map(({ slot }) => slot + 1));
  // Connections carry the slot in their mark, so the holder's must not move when the standby is replaced.
  const numbers = numberKeys(
    forwarders.map(({ mac }) => mac),
    SLOT_COUNT - first,
    new Map(
      previous?.paths.flatMap(({ role, slot }) =>
        role?.kind === 'return' ? [[role.mac, slot - first]] : [],
      ),
    ),
  );
  const paths = [...plan.paths];
  for (const { mac, addresses, egress: ways } of forwarders) {
    const number = numbers.get(mac);
    if (number === undefined) continue;
    const slot = first + number;
    for (const gateway of addresses) {
      const family = familyOf(gateway);
      const isDone = paths.some((path) => path.family === family && path.slot === slot);
      if (!isDone) paths.push(...returnPath(slot, mac, gateway, ways[family]));
    }
  }
  paths.sort((a, b) => a.family.localeCompare(b.family) || a.slot - b.slot);
  return keepingLayout(paths, previous);
}

function returnPath(slot: number, mac: string, gateway: Address, egress: Path['egress']): Path[] {
  const [link] = egress.links;
  if (link === undefined || !isOnLink(egress, gateway)) return [];
  const destination = { address: '0'.repeat(gateway.length) as Address, length: 0 };
  return [
    {
      family: familyOf(gateway),
      slot,
      // Also for a client on the link: it expects the reply from the shared address.
      egress: { ...egress, nextHops: [{ destination, linkIndex: link.index, gateway }] },
      fronts: NO_FRONTS,
      role: { kind: 'return', mac },
    },
  ];
}
