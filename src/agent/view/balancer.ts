import type { LoadBalancer } from '../../kube/objects';
import { type BalancerMember, isActiveActive, type Share } from '../../model/api/balancer';
import { type Address, parseAddresses, parsePrefixes, type Prefix } from '../../model/net/address';
import { nextHopsOf } from '../../model/net/next-hops';
import { type AttachmentName, isAttachmentName } from '../../model/npwg/attachment-name';

export interface ListedMember extends Pick<
  BalancerMember,
  'name' | 'uid' | 'admitted' | 'index' | 'publicKey'
> {
  readonly addresses: readonly Address[];
  /** As hex. */
  readonly mac: string | undefined;
  readonly staticAddresses: readonly Prefix[];
}

/** What an agent needs of a LoadBalancer. A failover changes none of it. */
export interface Balancer {
  readonly network: AttachmentName;
  readonly routerID: number;
  readonly routers: readonly Address[];
  readonly isActiveActive: boolean;
  /** By a member's index. */
  readonly nextHops: readonly (readonly Address[])[];
  readonly members: readonly ListedMember[];
  readonly shares: readonly (Pick<Share, 'id' | 'bandwidth' | 'ports'> & {
    readonly addresses: readonly Address[];
  })[];
}

/** Gives `undefined` for one that the controller has yet to take up. */
export function readBalancer({ metadata, status = {} }: LoadBalancer): Balancer | undefined {
  const { network = '', routerID, routers, members = [], shares = [] } = status;
  if (!isAttachmentName(network) || routerID === undefined) return undefined;
  return {
    network,
    routerID,
    routers: parseAddresses(routers),
    isActiveActive: isActiveActive(status),
    nextHops: nextHopsOf(metadata.uid, routerID),
    members: members.map(
      ({ name, uid, admitted, index, publicKey, addresses, mac = '', staticAddresses }) => ({
        name,
        uid,
        admitted,
        index,
        publicKey,
        addresses: parseAddresses(addresses),
        mac: /^([0-9a-f]{2}:){5}[0-9a-f]{2}$/.test(mac) ? mac.replaceAll(':', '') : undefined,
        staticAddresses: parsePrefixes(staticAddresses),
      }),
    ),
    shares: shares.map(({ id, bandwidth, addresses, ports }: Partial<Share> & Pick<Share, 'id'>) => ({
      id,
      bandwidth: bandwidth ?? 0,
      addresses: parseAddresses(addresses),
      ports: ports ?? [],
    })),
  };
}
