/**
 * What the controller tells agents about a load balancer. Tenants write Services and claims, so an agent takes
 * only this for who has an address or a port, and which pod is a gateway. Addresses are canonical text.
 */
import type { BgpSession } from './bgp';

/** A gateway pod's interface on its balancer's network. */
export const GATEWAY_INTERFACE = 'net1';
/** The one directory that it can write. It outlives the container. */
export const GATEWAY_STATE_DIR = '/run/byway';
/** Within that, where each BGP peer's Secret is mounted under its name. */
export const PASSWORDS_DIR = 'passwords';
/** The TCP port on which a gateway gives the other members its state. */
export const REPLICATION_PORT = 3780;

/** A gateway pod. It is listed from its creation until it has ended or is gone, also while it terminates. */
export interface BalancerMember {
  readonly name: string;
  readonly uid: string;
  /** Absent until it is scheduled. */
  readonly node?: string;
  /** Its own on the network, one of each family at most. None until they are known. */
  readonly addresses: readonly string[];
  /** Lower case, with colons. */
  readonly mac?: string;
  /** The addresses as `address/length`, if they come from the class. Without IPAM nothing else puts them on the link. */
  readonly staticAddresses?: readonly string[];
  /**
   * The running members have been told of it, so it may start VRRP. Any sooner it would hear no advert, and
   * take the addresses from their holder. It never turns false again, and `addresses` stay as they are.
   */
  readonly admitted: boolean;
  /** Selects the next hop through which backends reply to it. It never changes. */
  readonly index?: number;
  /** The other members share their state only with whoever has the private half. Absent until it has started. */
  readonly publicKey?: string;
  /** Present on one that was made from a class with `bgp`. */
  readonly bgp?: {
    /** The routers send it traffic. */
    readonly announcing: boolean;
    readonly sessions: readonly BgpSession[];
  };
}

export interface SharePort {
  readonly protocol: 'TCP' | 'UDP' | 'SCTP';
  /** Where clients connect, at each of the share's addresses whose family the Service has. */
  readonly port: number;
  /** `port` is that of an entry of `spec.ports` with the same protocol. A Service with another UID gets nothing. */
  readonly service: {
    readonly namespace: string;
    readonly name: string;
    readonly uid: string;
    readonly port: number;
  };
}

export type ShareType = 'LoadBalancer' | 'NodePort' | 'ExternalIP';

/** Addresses with one owner. No address is in two shares, and no protocol and port twice in one. */
export interface Share {
  /** Opaque, and the same for as long as the share lasts. */
  readonly id: string;
  readonly type: ShareType;
  /** `namespace/name`, for the type LoadBalancer. */
  readonly claim?: string;
  /** One of each family at most. */
  readonly addresses: readonly string[];
  /** Bits per second each way, for all its addresses together. 0: no limit. */
  readonly bandwidth: number;
  readonly ports: readonly SharePort[];
}

/** A LoadBalancer's status, but for its conditions. An empty list may be absent. */
export interface BalancerStatus {
  readonly phase?: 'Pending' | 'Ready' | 'Terminating';
  /** The shares' bandwidth in all, such as `1500M`. */
  readonly allocated?: string;
  readonly idleSince?: string;
  /** Absent on one that an administrator made, which is theirs to delete. */
  readonly reclaimPolicy?: 'Delete' | 'Retain';
  /** The attachment that the gateways join, as `namespace/name`. Set before any pod is made, and never changed. */
  readonly network?: string;
  /** One of each family at most: the class's, or else the gateway in the attachment's IPAM config. */
  readonly routers?: readonly string[];
  /** VRRP's, from 1 to 255, unique on the network. Set before any pod is made. */
  readonly routerID?: number;
  /** The addresses of the NodePort shares. */
  readonly sharedAddresses?: readonly string[];
  readonly members?: readonly BalancerMember[];
  /** The name of the member that holds the addresses. */
  readonly active?: string;
  readonly shares?: readonly Share[];
}

/** Whether all of its gateways are meant to carry traffic. */
export function isActiveActive({ members = [] }: BalancerStatus): boolean {
  return members.some(({ bgp }) => bgp !== undefined);
}

/** Those that carry traffic: any that announces by BGP, and a holder that isn't meant to. */
export function activeMembers({ members = [], active }: BalancerStatus): BalancerMember[] {
  return members.filter(({ name, bgp }) => bgp?.announcing ?? name === active);
}
