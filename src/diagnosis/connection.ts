/** What the policies that select one pod make of one new connection. Pure. */
import { type Address, prefixContains } from '../model/net/address';
import type { NamedPort } from '../model/net/protocol';
import type { PeerSelector } from '../model/policy/peer-selector';
import {
  type Direction,
  isPortName,
  namedPortSelectors,
  type Policy,
  type PolicyRule,
  portsOn,
} from '../model/policy/policy';

export type DestinationPort = Omit<NamedPort, 'name'>;

export interface JudgedConnection {
  /** The other end's. Absent: only a rule without peers allows it. */
  readonly peer?: Address;
  /** Absent: only a rule without ports allows it. */
  readonly port?: DestinationPort;
  /** The destination's. */
  readonly namedPorts: readonly NamedPort[];
  /** Whether the other end is one of a selector's pods. */
  readonly isPeer: (selector: PeerSelector) => boolean;
}

export type PolicyVerdict =
  | { readonly verdict: 'not isolated' }
  | { readonly verdict: 'allowed'; readonly policy: string; readonly rule: string }
  | { readonly verdict: 'denied'; readonly policies: readonly string[] };

export function judgeConnection(
  policies: readonly Pick<Policy, 'name' | Direction>[],
  direction: Direction,
  connection: JudgedConnection,
): PolicyVerdict {
  const isolating = policies.filter((policy) => policy[direction]);
  for (const { name, [direction]: rules } of isolating) {
    const rule = rules?.find((each) => hasPeer(each, connection) && hasPort(each, direction, connection));
    if (rule) return { verdict: 'allowed', policy: name, rule: `spec.${direction}[${rule.index}]` };
  }
  return isolating.length > 0
    ? { verdict: 'denied', policies: isolating.map(({ name }) => name) }
    : { verdict: 'not isolated' };
}

function hasPeer({ peers }: PolicyRule, { peer, isPeer }: JudgedConnection): boolean {
  if (!peers || peers.selectors.some(isPeer)) return true;
  return peers.blocks.some(
    ({ cidr, except }) =>
      peer && prefixContains(cidr, peer) && !except.some((each) => prefixContains(each, peer)),
  );
}

function hasPort(rule: PolicyRule, direction: Direction, connection: JudgedConnection): boolean {
  const { port, namedPorts, isPeer } = connection;
  if (!rule.ports || !port) return !rule.ports;
  // A client's node learns the names of another pod's ports only with its addresses as a peer.
  const hasNames =
    direction === 'ingress' || (rule.ports.some(isPortName) && namedPortSelectors(rule).some(isPeer));
  return portsOn(rule.ports, hasNames ? namedPorts : []).some(
    ({ protocol, first, last }) => protocol === port.protocol && first <= port.port && port.port <= last,
  );
}
