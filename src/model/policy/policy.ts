/** A MultiNetworkPolicy once it is read. All of it is plain JSON, as the snapshot holds it. */
import type { Prefix } from '../net/address';
import type { NamedPort, Protocol } from '../net/protocol';
import type { AttachmentName } from '../npwg/attachment-name';
import type { Selector } from '../selector';
import { ALL_PODS, type PeerSelector } from './peer-selector';

export const DIRECTIONS = ['ingress', 'egress'] as const;
export type Direction = (typeof DIRECTIONS)[number];

/** Both ends included. */
export interface PortRange {
  readonly protocol: Protocol;
  readonly first: number;
  readonly last: number;
}

export type PortName = Omit<NamedPort, 'port'>;
export type PolicyPort = PortRange | PortName;

export interface IpBlock {
  readonly cidr: Prefix;
  readonly except: readonly Prefix[];
}

export interface PolicyRule {
  /** In the policy's list, from which invalid rules are left out. */
  readonly index: number;
  /** Absent: any address. */
  readonly peers?: { readonly selectors: readonly PeerSelector[]; readonly blocks: readonly IpBlock[] };
  /** Absent: any protocol and port. */
  readonly ports?: readonly PolicyPort[];
}

/** It isolates the pods that it selects in each direction for which it has a list, even an empty one. */
export interface Policy extends Partial<Readonly<Record<Direction, readonly PolicyRule[]>>> {
  readonly name: string;
  readonly attachments: readonly AttachmentName[];
  readonly podSelector: Selector;
}

/** It still isolates the pods that it selects. */
export function allowingNothing<T extends Pick<Policy, Direction>>(policy: T): T {
  return { ...policy, ingress: policy.ingress && [], egress: policy.egress && [] };
}

export function isPortName(port: PolicyPort): port is PortName {
  return 'name' in port;
}

/** What a rule's ports are on a destination that has these named ones. Of two with one name, the first counts. */
export function portsOn(ports: readonly PolicyPort[], named: readonly NamedPort[]): PortRange[] {
  return ports.flatMap((port) => {
    if (!isPortName(port)) return port;
    const found = named.find(({ name, protocol }) => name === port.name && protocol === port.protocol);
    return found ? { protocol: found.protocol, first: found.port, last: found.port } : [];
  });
}

/** The pods on which an egress rule's named ports are looked up: an address that is no pod's has none. */
export function namedPortSelectors({ peers }: PolicyRule): readonly PeerSelector[] {
  return peers ? [...peers.selectors, ...(peers.blocks.length > 0 ? [ALL_PODS] : [])] : [ALL_PODS];
}
