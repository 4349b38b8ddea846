import type { Address, Prefix } from '../../model/net/address';
import type { SourcePorts } from './role';
import type { Port, ServiceAddress } from '../services/service';

export interface GatewayPort extends Port {
  /** Absent: everyone may connect. Otherwise the ranges of both families. */
  readonly sourceRanges?: readonly Prefix[];
  /** The backends on the link can be given a return path, by which they reply through the gateway that forwarded. */
  readonly hasReturnPath?: boolean;
  /** They have one, and are to see the client's own address. */
  readonly keepsClient?: boolean;
}

export interface GatewayAddress extends ServiceAddress {
  readonly ports: readonly GatewayPort[];
}

/** A claim's part of a balancer. */
export interface GatewayShare {
  /** Tells it from the balancer's other shares. */
  readonly name: string;
  /** In each direction, for all of its VIPs together. Absent: not limited. */
  readonly bitsPerSecond?: number;
  readonly vips: readonly GatewayAddress[];
}

/** What one gateway pod is to do. */
export interface GatewayConfig {
  /** The pod's. */
  readonly uid: string;
  /** They come before those that IPAM names. */
  readonly routers: readonly Address[];
  /** The link's addresses, where no IPAM gives it any. */
  readonly staticAddresses: readonly Prefix[];
  /** Present where all gateways carry traffic at once: its own part, so that no two pick the same. */
  readonly sourcePorts?: SourcePorts;
  readonly shares: readonly GatewayShare[];
}
