import { ADDRESS_BYTES, type Address, type Family } from '../model/address';

export type Protocol = 'TCP' | 'UDP' | 'SCTP';
export const PROTOCOL_NUMBER = { TCP: 6, UDP: 17, SCTP: 132 } as const;

export interface Endpoint {
  readonly address: Address;
  readonly port: number;
}

/**
 * Sorted, distinct endpoints of one family: each an address's hex and four hex digits of port, back to
 * back. A plugin that has just started reads ten thousand of these, and can't afford an object for each.
 */
export type Endpoints = string & { readonly brand: 'Endpoints' };

/** One port of a front address, with the choice of backends already made for this node. */
export interface Port {
  readonly protocol: Protocol;
  readonly port: number;
  /** Where new connections go. With none they are refused, or dropped if `drop` is set. */
  readonly backends: Endpoints;
  /** Serving endpoints that get no new connection, but keep their UDP and SCTP flows. */
  readonly draining?: Endpoints;
  readonly drop?: true;
  readonly affinitySeconds?: number;
}

/** An address that clients connect to. Any port that it doesn't list is refused. */
export interface Front {
  readonly address: Address;
  /** Sorted by protocol, then port. */
  readonly ports: readonly Port[];
}

/** A Service as one node sees it. Immutable: caches rely on an unchanged one keeping its identity. */
export interface ProxiedService {
  readonly namespace: string;
  readonly name: string;
  /** Absent: every client on the network reaches it. */
  readonly visibility?: 'namespace' | 'dmz';
  /** One for each ClusterIP. */
  readonly fronts: readonly Front[];
}

const PORT_DIGITS = 4;

export function endpointDigits(family: Family): number {
  return ADDRESS_BYTES[family] * 2 + PORT_DIGITS;
}

export function packEndpoints(endpoints: readonly Endpoint[]): Endpoints {
  const packed = endpoints.map(({ address, port }) => address + port.toString(16).padStart(PORT_DIGITS, '0'));
  return [...new Set(packed)].sort().join('') as Endpoints;
}

export function countEndpoints(endpoints: Endpoints, family: Family): number {
  return endpoints.length / endpointDigits(family);
}

export function unpackEndpoints(endpoints: Endpoints, family: Family): Endpoint[] {
  const digits = endpointDigits(family);
  return Array.from({ length: endpoints.length / digits }, (_, index) => {
    const end = (index + 1) * digits;
    return {
      address: endpoints.slice(end - digits, end - PORT_DIGITS) as Address,
      port: parseInt(endpoints.slice(end - PORT_DIGITS, end), 16),
    };
  });
}
