import type { Prefix } from '../../model/net/address';
import type { ServiceAddress, Port } from '../services/service';

export interface GatewayPort extends Port {
  /** Absent: everyone may connect. Otherwise the ranges of both families. */
  readonly sourceRanges?: readonly Prefix[];
  /** The backends have a return path, and so can see the client's own address. */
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
