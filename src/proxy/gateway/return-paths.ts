/** The `return-paths` section: how a backend replies through the gateway that forwarded a connection. Pure. */
import { type Address, familyOf, ofFamily } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { digestOf } from '../digest';
import type { AttachedNetwork } from '../links/networks';
import { isOnLink, type Link, type Uplink } from '../links/uplink';
import { FIRST_RETURN_SLOT, SLOT_COUNT } from '../marks';
import type { NodeView } from '../node-view';
import { type NetworkPlan, NO_VIPS } from '../section';
import type { ReturnRole } from './role';

/** A gateway to which a backend's own routes wouldn't bring the replies back. */
export interface ReturnGateway {
  /** Its balancer's network. */
  readonly attachment: AttachmentName;
  /** As hex. */
  readonly mac: string;
  /** The gateway's own, one of each family at most. */
  readonly addresses: readonly Address[];
  /** In their place as the next hop, since another gateway takes these over when it goes. */
  readonly nextHops?: readonly Address[];
  /** Present if all its connections come from these shared addresses. One on the link needs no return path. */
  readonly sources?: readonly Address[];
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
  return gateways.flatMap(({ attachment, mac, addresses, nextHops = addresses, sources }) => {
    const network = networks.find(({ key }) => key === view.networkOf(attachment));
    const slot = FIRST_RETURN_SLOT + (digestOf(mac) % (SLOT_COUNT - FIRST_RETURN_SLOT));
    return addresses.flatMap((own) => {
      const family = familyOf(own);
      const uplink = network?.uplink[family];
      if (uplink === undefined || !isOnLink(uplink, own)) return [];
      if (sources?.every((source) => familyOf(source) !== family || isOnLink(uplink, source))) return [];
      const address = ofFamily(nextHops, family) ?? own;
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
