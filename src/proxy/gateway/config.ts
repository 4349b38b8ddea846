import type { Prefix } from '../../model/net/address';
import type { Front, Port } from '../services/service';

export interface GatewayPort extends Port {
  /** Absent: everyone may connect. Otherwise the ranges of both families. */
  readonly sourceRanges?: readonly Prefix[];
  /** The backends have a return path, and so can see the client's own address. */
  readonly keepsClient?: boolean;
}

export interface GatewayFront extends Front {
  readonly ports: readonly GatewayPort[];
}

/** A claim's part of a balancer. */
export interface GatewayShare {
  /** Tells it from the balancer's other shares. */
  readonly name: string;
  /** In each direction, for all of its fronts together. Absent: not limited. */
  readonly bitsPerSecond?: number;
  readonly fronts: readonly GatewayFront[];
}
