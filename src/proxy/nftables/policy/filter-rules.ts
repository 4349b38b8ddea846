/** One filter as a chain that returns for a connection that it allows, and the sets that the chain looks in. */
import { hexOf } from '../../../linux/hex';
import { FAMILIES, type Family } from '../../../model/net/address';
import { PROTOCOL_NUMBER, type Protocol } from '../../../model/net/protocol';
import { append } from '../../../model/groups';
import type { PortRange } from '../../../model/policy/policy';
import {
  type Allowance,
  type Filter,
  type FilterKind,
  isSinglePort,
  type PeerSource,
} from '../../policy/filter';
import type { PortNumber } from '../../services/service';
import { intervalSet } from '../intervals';
import {
  between,
  destinationPort,
  equals,
  ip,
  isFamily,
  isIn,
  meta,
  type Operand,
  sourceMac,
  verdict,
} from '../netlink/expressions';
import {
  type Expression,
  Field,
  type FieldType,
  type FilledSet,
  type NamedSet,
  type NftChain,
  type NftRule,
} from '../netlink/objects';
import { portKey } from '../set-keys';

/** A set whose elements follow the peers. Each is a member of a group, followed by the suffix that it is listed under. */
export interface PeerSet extends NamedSet {
  /** Of the members that belong in it, which tells their family. */
  readonly digits: number;
  readonly sources: ReadonlyMap<string, readonly PeerSource[]>;
}

export const PORT_OPERANDS = [meta('l4proto'), destinationPort];
const PORT_PADDING = '0000';
const RETURN = verdict({ code: 'return' });

export function dropChainOf(kind: FilterKind): string {
  return `drop-${kind}`;
}

export function hasProtocol(protocol: Protocol): Expression {
  return equals(meta('l4proto'), hexOf(PROTOCOL_NUMBER[protocol], 1));
}

export function portSet(name: string, ports: readonly PortNumber[]): FilledSet {
  return { name, key: [Field.protocol, Field.port], elements: ports.map((port) => [portKey('', port)]) };
}

export class FilterRules {
  readonly chain: NftChain;
  /** The rule that has the chain judge a connection. */
  readonly jump: NftRule;
  readonly sets: FilledSet[] = [];
  readonly peerSets: PeerSet[] = [];
  /** Any of them lets a connection through. */
  readonly #matches: Expression[][] = [];

  constructor(
    private readonly filter: Filter,
    name: string,
  ) {
    const { kind, scope, openPorts, peerPorts, namedPorts, allowances } = filter;
    const inScope = scope ? [this.#inPorts(`${name}-ports`, scope)] : [];
    this.jump = { expressions: [...inScope, verdict({ code: 'jump', chain: name })] };
    if (openPorts.length > 0) this.#matches.push([this.#inPorts(`${name}-open`, openPorts)]);
    const byPort = new Map(peerPorts.map((each) => [portKey('', each), each.peers]));
    this.#matches.push(
      ...this.#inPeers(`${name}-peers`, byPort, [Field.protocol, Field.port], PORT_OPERANDS),
    );
    const byProtocol = new Map<Protocol, PeerSource[]>();
    for (const source of namedPorts) if (source.port) append(byProtocol, source.port.protocol, source);
    for (const [protocol, sources] of byProtocol) {
      const set = `${name}-named-${protocol.toLowerCase()}`;
      const lookups = this.#inPeers(set, new Map([[PORT_PADDING, sources]]), [Field.port], [destinationPort]);
      this.#matches.push(...lookups.map((lookup) => [hasProtocol(protocol), ...lookup]));
    }
    allowances.forEach((allowance, index) => this.#allow(`${name}-${index}`, allowance));
    const allowing = this.#matches.map((match) => ({ expressions: [...match, RETURN] }));
    this.chain = {
      name,
      rules: [...allowing, { expressions: [verdict({ code: 'goto', chain: dropChainOf(kind) })] }],
    };
  }

  #allow(name: string, { ports, anyone, peers, ranges, macs }: Allowance): void {
    const sources = new Map(peers.length > 0 ? [['', peers]] : []);
    const addresses: Expression[][] = [
      ...(anyone ? [[]] : []),
      ...this.#inPeers(`${name}-peers`, sources, [], []),
      ...FAMILIES.flatMap((family) => {
        const own = ranges.filter((range) => range.family === family);
        if (own.length === 0) return [];
        const set = intervalSet(`${name}-blocks-${family}`, family, own);
        this.sets.push(set);
        return [[isFamily(family), isIn([this.#peer(family)], set.name)]];
      }),
      ...macs.map((mac) => [equals(sourceMac, mac)]),
    ];
    for (const port of ports ? this.#portMatches(`${name}-ports`, ports) : [[]])
      this.#matches.push(...addresses.map((address) => [...port, ...address]));
  }

  #portMatches(name: string, ports: readonly PortRange[]): Expression[][] {
    const numbers = ports.filter(isSinglePort).map(({ protocol, first: port }) => ({ protocol, port }));
    const compared = numbers.length > 1 ? ports.filter((port) => !isSinglePort(port)) : ports;
    return [
      ...(numbers.length > 1 ? [[this.#inPorts(name, numbers)]] : []),
      ...compared.map(({ protocol, first, last }) => [
        hasProtocol(protocol),
        between(destinationPort, hexOf(first, 2), hexOf(last, 2)),
      ]),
    ];
  }

  #inPorts(name: string, ports: readonly PortNumber[]): Expression {
    this.sets.push(portSet(name, ports));
    return isIn(PORT_OPERANDS, name);
  }

  /** A set for each family, whose key is the peer's address and then `fields`. */
  #inPeers(
    name: string,
    sources: PeerSet['sources'],
    fields: readonly FieldType[],
    operands: readonly Operand[],
  ): Expression[][] {
    const portDigits = sources.has(PORT_PADDING) ? Field.port.bytes * 2 : 0;
    return (sources.size > 0 ? FAMILIES : []).map((family) => {
      const digits = Field[family].bytes * 2 + portDigits;
      const set = { name: `${name}-${family}`, key: [Field[family], ...fields], digits, sources };
      this.peerSets.push(set);
      return [isFamily(family), isIn([this.#peer(family), ...operands], set.name)];
    });
  }

  #peer(family: Family): Operand {
    return ip(family, this.filter.kind === 'egress' ? 'daddr' : 'saddr');
  }
}
