/** The `return-paths` section: how a backend replies under `externalTrafficPolicy: Local`. Pure. */
import { type Address, familyOf } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { digestOf } from '../digest';
import type { AttachedNetwork } from '../links/networks';
import type { Link, Uplink } from '../links/uplink';
import { FIRST_RETURN_SLOT, SLOT_COUNT } from '../marks';
import type { NodeView } from '../node-view';
import { type NetworkPlan, NO_VIPS } from '../section';
import { isOnLink } from './plan';
import type { ReturnRole } from './role';

/** A gateway that forwards connections with the client's address, so that replies must go back through it. */
export interface ReturnGateway {
  /** Its balancer's network. */
  readonly attachment: AttachmentName;
  /** As hex. */
  readonly mac: string;
  /** The gateway's own, one of each family at most. */
  readonly addresses: readonly Address[];
}

/**
 * A plan for each gateway's address and each of the pod's links to it. The slots come from the gateways'
 * hardware addresses, and may collide: they are for `assignSlots` to settle.
 */
export function planReturnPaths(
  gateways: readonly ReturnGateway[],
  networks: readonly AttachedNetwork[],
  view: Pick<NodeView, 'networkOf'>,
): NetworkPlan[] {
  return gateways.flatMap(({ attachment, mac, addresses }) => {
    const network = networks.find(({ key }) => key === view.networkOf(attachment));
    const slot = FIRST_RETURN_SLOT + (digestOf(mac) % (SLOT_COUNT - FIRST_RETURN_SLOT));
    return addresses.flatMap((address) => {
      const uplink = network?.uplink[familyOf(address)];
      if (uplink === undefined || !isOnLink(uplink, address)) return [];
      return uplink.links.map((link) => returnPath(slot, { kind: 'return', mac, address }, uplink, link));
    });
  });
}

/** Without a `link` the replies are dropped. */
export function returnPath(
  slot: number,
  role: ReturnRole,
  { sources, vrf }: Uplink,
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
    uplink: { links, sources, nextHops, vrf },
    vips: NO_VIPS,
    role,
  };
}
