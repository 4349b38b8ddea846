import type { Address, Prefix } from '../../model/net/address';
import type { Protocol } from '../../model/net/protocol';

/** One port of a balancer's shared address. */
export interface Listener {
  readonly address: Address;
  readonly protocol: Protocol;
  readonly port: number;
}

/** The traffic classes of one claim: a packet's priority names its class. */
export interface TrafficClasses {
  /** The limit of each. */
  readonly bitsPerSecond: number;
  readonly toBackend: number;
  readonly toClient: number;
}

/** Ports that take connections from these sources only. With no source, from nobody. */
export interface SourceRestriction {
  readonly listeners: readonly Listener[];
  readonly sources: readonly Prefix[];
}

export interface SourcePorts {
  readonly first: number;
  readonly last: number;
}

/** The plan's VIPs are shared addresses, and it forwards other machines' connections to them. */
export interface GatewayRole {
  readonly kind: 'gateway';
  /** One for each distinct list of sources. */
  readonly restricted: readonly SourceRestriction[];
  /** These keep the client's address, towards the backends that are `returning`. */
  readonly keepingClient: readonly Listener[];
  /** The backends that send their replies back through the gateway. */
  readonly returning: readonly Address[];
  /** Their backends see the gateway's own address. All others see the shared one, which outlives the gateway. */
  readonly fromOwnAddress: readonly Listener[];
  /** For connections from a shared address. Absent: any. */
  readonly sourcePorts?: SourcePorts;
  readonly shaped: readonly (TrafficClasses & { readonly address: Address })[];
  /** The default router, while it has yet to answer and so isn't used. */
  readonly silentRouter?: Address;
}

/** The plan has no VIPs. It carries the replies to what one gateway forwarded. */
export interface ReturnRole {
  readonly kind: 'return';
  /** The gateway's hardware address, as hex. */
  readonly mac: string;
  /** The next hop. */
  readonly address: Address;
}

export type Role = GatewayRole | ReturnRole;

/** A hardware address as a `ReturnRole` holds it. */
export function isMac(value: unknown): value is string {
  return typeof value === 'string' && /^[0-9a-f]{12}$/.test(value);
}
