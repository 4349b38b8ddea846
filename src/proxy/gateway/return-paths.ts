import { type Address, familyOf } from '../../model/net/address';
import { NO_VIPS } from '../difference';
import { digestOf } from '../digest';
import { FIRST_RETURN_SLOT, SLOT_COUNT } from '../marks';
import type { AttachedNetwork, Uplink, Link, NetworkPlan } from '../services/plan';
import { isOnLink } from './plan';
import type { ReturnRole } from './role';

/** A gateway that forwards to a pod with the client's address, and the pod's way to its network. */
export interface Forwarder {
  /** As hex. */
  readonly mac: string;
  /** The gateway's own, one of each family at most. */
  readonly addresses: readonly Address[];
  readonly uplink: AttachedNetwork['uplink'];
}

/**
 * A backend's ways back through these gateways, one for each of its links. Pure. The slots come from the
 * gateways' hardware addresses, and may collide: they are for `assignSlots` to settle.
 */
export function returnPaths(forwarders: readonly Forwarder[]): NetworkPlan[] {
  return forwarders.flatMap(({ mac, addresses, uplink: ways }) => {
    const slot = FIRST_RETURN_SLOT + (digestOf(mac) % (SLOT_COUNT - FIRST_RETURN_SLOT));
    return addresses.flatMap((address) => {
      const uplink = ways[familyOf(address)];
      if (!isOnLink(uplink, address)) return [];
      return uplink.links.map((link) => returnPath(slot, { kind: 'return', mac, address }, uplink, link));
    });
  });
}

/** Without a `link` the replies are dropped. */
export function returnPath(
  slot: number,
  role: ReturnRole,
  { sources }: Uplink,
  link: Link | undefined,
): NetworkPlan {
  const links = link ? [link] : [];
  const destination = { address: '0'.repeat(role.address.length) as Address, length: 0 };
  // Also for a client on the link: it expects the reply from the shared address.
  const nextHops = links.map(({ index }) => ({
    destination,
    linkIndex: index,
    gateway: role.address,
    onlink: true,
  }));
  return {
    family: familyOf(role.address),
    slot,
    interfaces: links.map(({ name }) => name),
    uplink: { links, sources, nextHops },
    vips: NO_VIPS,
    role,
  };
}
