import { type Address, ADDRESS_BYTES, type Family } from '../../model/net/address';
import { type Protocol, PROTOCOL_NUMBER } from '../../model/net/protocol';

export interface Endpoint {
  readonly address: Address;
  readonly port: number;
}

/**
 * Distinct endpoints of one family: each an address's hex and four hex digits of port, back to
 * back. A plugin that has just started reads ten thousand of these, and can't afford an object for each.
 */
export type Endpoints = string & { readonly brand: 'Endpoints' };

/** One port of a VIP, with the choice of backends already made for this node. */
export interface Port {
  readonly protocol: Protocol;
  readonly port: number;
  /** Where new connections go. With none they are refused, or dropped if `drop` is set. */
  readonly backends: Endpoints;
  /** Serving endpoints that get no new connection, but keep their UDP and SCTP flows. */
  readonly draining?: Endpoints;
  readonly drop?: true;
  readonly affinitySeconds?: number;
  /** A client that isn't remembered gets the backend that its address hashes to, not a random one. */
  readonly hashesClient?: true;
}

export type PortNumber = Pick<Port, 'protocol' | 'port'>;

/** An address that clients connect to. Any port that it doesn't list is refused. */
export interface ServiceAddress {
  readonly address: Address;
  /** Sorted by protocol, then port. */
  readonly ports: readonly Port[];
  /** A balancer's address, to which a pod translates nothing. The listed ports are refused, and all others pass. */
  readonly outside?: true;
}

/** The ports that a Service has at one of a balancer's addresses, which other Services may share. */
export interface OutsideAddress {
  readonly address: Address;
  readonly ports: readonly PortNumber[];
}

/** A Service as one node sees it. Immutable: caches rely on an unchanged one keeping its identity. */
export interface ProxiedService {
  readonly namespace: string;
  readonly name: string;
  /** Absent: every client on the network reaches it. */
  readonly visibility?: 'namespace' | 'dmz';
  /** One for each ClusterIP. */
  readonly vips: readonly ServiceAddress[];
  readonly outside?: readonly OutsideAddress[];
}

const PORT_DIGITS = 4;

export function endpointDigits(family: Family): number {
  return ADDRESS_BYTES[family] * 2 + PORT_DIGITS;
}

export function portName({ protocol, port }: PortNumber): string {
  return `${protocol} ${port}`;
}

export function byProtocolAndPort(a: PortNumber, b: PortNumber): number {
  return PROTOCOL_NUMBER[a.protocol] - PROTOCOL_NUMBER[b.protocol] || a.port - b.port;
}

export function packEndpoint({ address, port }: { readonly address: string; readonly port: number }): string {
  return address + port.toString(16).padStart(PORT_DIGITS, '0');
}

/** Sorts them. */
export function packEndpoints(endpoints: readonly Endpoint[]): Endpoints {
  return [...new Set(endpoints.map(packEndpoint))].sort().join('') as Endpoints;
}

/** These distinct addresses, in this order, each with the same port. */
export function onPort(addresses: readonly string[], port: number): Endpoints {
  const digits = packEndpoint({ address: '', port });
  return (addresses.length > 0 ? addresses.join(digits) + digits : '') as Endpoints;
}

/** Each as `packEndpoint` spells it. */
export function splitEndpoints(endpoints: Endpoints, family: Family): string[] {
  const digits = endpointDigits(family);
  return Array.from({ length: endpoints.length / digits }, (_, index) =>
    endpoints.slice(index * digits, (index + 1) * digits),
  );
}

export function addressesOf(endpoints: Endpoints, family: Family): Address[] {
  return splitEndpoints(endpoints, family).map((each) => each.slice(0, -PORT_DIGITS) as Address);
}

/** The port of the last of them, of which there is at least one. */
export function lastPortOf(endpoints: string): number {
  return parseInt(endpoints.slice(-PORT_DIGITS), 16);
}

export function countEndpoints(endpoints: Endpoints, family: Family): number {
  return endpoints.length / endpointDigits(family);
}

export function unpackEndpoints(endpoints: Endpoints, family: Family): Endpoint[] {
  return splitEndpoints(endpoints, family).map((each) => ({
    address: each.slice(0, -PORT_DIGITS) as Address,
    port: lastPortOf(each),
  }));
}
