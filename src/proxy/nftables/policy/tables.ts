/** The policy section's two tables, less the elements that follow the peers. */
import { hexOf } from '../../../linux/hex';
import { type Address, familyOf } from '../../../model/net/address';
import { DIRECTIONS, type Direction } from '../../../model/policy/policy';
import { bridgeMarkOf, MARK_MASK } from '../../marks';
import { Memo } from '../../memo';
import { directionOf, type Filter, FILTER_KINDS, type FilterKind } from '../../policy/filter';
import { filtersOf, type PolicyRules } from '../../policy/plan';
import { drop, filterChain, PRIORITY } from '../matches';
import { TABLE } from '../netlink/constants';
import {
  between,
  counter,
  ct,
  CT_STATE,
  destinationPort,
  differs,
  equals,
  hasAnyBit,
  icmpType,
  ip,
  isFamily,
  isIn,
  masked,
  meta,
  setBits,
  sourcePort,
  verdict,
} from '../netlink/expressions';
import {
  type Expression,
  Field,
  type FilledSet,
  hostWord,
  type NftChain,
  type NftRule,
  type NftTable,
} from '../netlink/objects';
import type { StaticRules } from '../static-rules';
import { dropChainOf, FilterRules, hasProtocol, type PeerSet, PORT_OPERANDS, portSet } from './filter-rules';

export const POLICY_TABLE: NftTable<'inet'> = { family: 'inet', name: `${TABLE}-policy` };
export const BRIDGE_TABLE: NftTable<'bridge'> = { family: 'bridge', name: `${TABLE}-policy` };

export interface PolicyTables {
  /** Without the chains that count drops. */
  readonly inet: StaticRules;
  readonly bridge: StaticRules;
  readonly peerSets: readonly PeerSet[];
}

export type DropCounts = Readonly<Partial<Record<FilterKind, number>>>;

/** One direction of one link. */
interface Passage {
  readonly direction: Direction;
  readonly index: number;
  readonly addresses: readonly Address[];
  readonly filters: readonly Filter[];
  /** What the bridge table gives its frames until they are judged. Absent once the marks have run out. */
  readonly mark: number | undefined;
}

const LINKS = 'secondary-links';
const PROTOCOL = { IGMP: '02', ICMPv6: '3a' } as const;
const ETH_P_ARP = '0806';
/** Multicast listeners and neighbour discovery up to the advertisement, and MLDv2's report. */
const ICMPV6_TYPES = [
  [130, 136],
  [143, 143],
] as const;
const DHCP_PORTS = { IPv4: { client: 68, server: 67 }, IPv6: { client: 546, server: 547 } } as const;
/** Before br_netfilter's hooks. */
const BRIDGE_FILTER_PRIORITY = -200;
const accept = verdict({ code: 'accept' });

const known = new Memo<PolicyRules, PolicyTables>();

export function policyTablesOf(rules: PolicyRules): PolicyTables {
  return known.get(rules, 0, () => {
    const filters = new Map(
      filtersOf(rules).map((each, at) => [each, new FilterRules(each, `${each.kind}-${at}`)]),
    );
    const passages = rules.links
      .flatMap(({ filters: all, ...link }) =>
        DIRECTIONS.map((direction) => ({
          ...link,
          direction,
          filters: all.filter((each) => directionOf(each) === direction),
        })),
      )
      .filter((passage) => passage.filters.length > 0)
      .map((passage, at) => ({ ...passage, mark: bridgeMarkOf(at) }));
    const parts = [...filters.values()];
    const linkChains = passages.map((passage) =>
      linkChain(
        passage,
        passage.filters.flatMap((filter) => filters.get(filter)?.jump ?? []),
      ),
    );
    return {
      inet: {
        chains: [
          ...baseChains(passages),
          ...linkChains,
          ...DIRECTIONS.map(exemptions),
          ...parts.map(({ chain }) => chain),
        ],
        sets: [...parts.flatMap(({ sets }) => sets), ...(rules.allLinks ? [linkSet(rules.allLinks)] : [])],
      },
      bridge: rules.bridges ? bridgeRules(passages) : { chains: [], sets: [] },
      peerSets: parts.flatMap(({ peerSets }) => peerSets),
    };
  });
}

export function dropChains(counts: DropCounts = {}): NftChain[] {
  return FILTER_KINDS.map((kind) => ({
    name: dropChainOf(kind),
    rules: [{ expressions: [counter(counts[kind] ?? 0), drop] }],
  }));
}

function chainOf({ direction, index }: Passage): string {
  return `link-${index}-${direction}`;
}

function isOnLink({ direction, index }: Passage): Expression {
  return equals(meta(direction === 'ingress' ? 'iif' : 'oif'), hostWord(index));
}

function hasMark(mark: number): Expression {
  return equals(masked(meta('mark'), hostWord(MARK_MASK)), hostWord(mark));
}

/** Ingress is judged before any translation in the pod, and egress after it, so on a Service's backend. */
function baseChains(passages: readonly Passage[]): NftChain[] {
  const rulesFor = (direction: Direction, ...kinds: ('own' | 'bridged')[]): NftRule[] =>
    passages
      .filter((passage) => passage.direction === direction)
      .flatMap((passage) => {
        const { mark } = passage;
        const matches = {
          own: [[isOnLink(passage)]],
          bridged: mark === undefined ? [] : [[hasMark(mark), setBits(meta('mark'), MARK_MASK, 0)]],
        };
        const judge = verdict({ code: 'goto', chain: chainOf(passage) });
        return kinds.flatMap((kind) => matches[kind]).map((match) => ({ expressions: [...match, judge] }));
      });
  return [
    filterChain('filter-prerouting', 'prerouting', PRIORITY.afterConntrack, [
      ...passages.flatMap(byOtherLinks),
      ...rulesFor('ingress', 'own', 'bridged'),
    ]),
    filterChain('filter-forward', 'forward', PRIORITY.filter, rulesFor('egress', 'bridged')),
    filterChain('filter-postrouting', 'postrouting', PRIORITY.afterFilter, rulesFor('egress', 'own')),
  ];
}

function linkSet(indexes: readonly number[]): FilledSet {
  return { name: LINKS, key: [Field.link], elements: indexes.map((index) => [hostWord(index)]) };
}

function byOtherLinks(passage: Passage): NftRule[] {
  return (passage.direction === 'ingress' ? passage.addresses : []).map((address) => ({
    expressions: [
      differs(meta('iif'), hostWord(passage.index)),
      isIn([meta('iif')], LINKS),
      isFamily(familyOf(address)),
      equals(ip(familyOf(address), 'daddr'), address),
      verdict({ code: 'jump', chain: chainOf(passage) }),
    ],
  }));
}

function linkChain(passage: Passage, jumps: readonly NftRule[]): NftChain {
  const isKnown = hasAnyBit(ct('state'), hostWord(CT_STATE.established | CT_STATE.related));
  return {
    name: chainOf(passage),
    rules: [
      { expressions: [isKnown, accept] },
      { expressions: [verdict({ code: 'jump', chain: `exempt-${passage.direction}` })] },
      ...jumps,
    ],
  };
}

/** What a host needs to be on a link at all. */
function exemptions(direction: Direction): NftChain {
  const matches = [
    ...ICMPV6_TYPES.map(([first, last]) => [
      isFamily('IPv6'),
      equals(meta('l4proto'), PROTOCOL.ICMPv6),
      between(icmpType, hexOf(first, 1), hexOf(last, 1)),
    ]),
    [isFamily('IPv4'), equals(meta('l4proto'), PROTOCOL.IGMP)],
    ...(['IPv4', 'IPv6'] as const).map((family) => {
      const { client, server } = DHCP_PORTS[family];
      const [from, to] = direction === 'egress' ? [client, server] : [server, client];
      return [
        isFamily(family),
        hasProtocol('UDP'),
        equals(sourcePort, hexOf(from, 2)),
        equals(destinationPort, hexOf(to, 2)),
      ];
    }),
  ];
  return {
    name: `exempt-${direction}`,
    rules: matches.map((match) => ({ expressions: [...match, accept] })),
  };
}

/**
 * Only this table sees a frame's bridge port, and only the other its connection. So a frame is marked here, and
 * br_netfilter takes it to the other. One that comes back with its mark was not judged, as with a VLAN tag or without
 * that module, and is dropped. The rules go by the link's index, and so are there before the pod bridges it.
 */
function bridgeRules(passages: readonly Passage[]): StaticRules {
  const marking = (direction: Direction): NftRule[] => [
    { expressions: [equals(meta('protocol'), ETH_P_ARP), accept] },
    ...passages
      .filter((passage) => passage.direction === direction)
      .map((passage) => ({
        expressions: [
          isOnLink(passage),
          passage.mark ? setBits(meta('mark'), MARK_MASK, passage.mark) : drop,
        ],
      })),
  ];
  const unjudged = passages.flatMap((passage) => {
    const { mark, filters } = passage;
    if (mark === undefined) return [];
    const ports = filters.every(({ scope }) => scope)
      ? filters.flatMap(({ scope = [] }) => scope)
      : undefined;
    const set = ports && portSet(`${chainOf(passage)}-ports`, ports);
    const expressions = [hasMark(mark), ...(set ? [isIn(PORT_OPERANDS, set.name)] : []), drop];
    return { set, rule: { expressions, comment: 'not judged' } };
  });
  return {
    chains: [
      filterChain('mark-prerouting', 'prerouting', BRIDGE_FILTER_PRIORITY, marking('ingress')),
      filterChain('mark-forward', 'forward', BRIDGE_FILTER_PRIORITY, marking('egress')),
      filterChain(
        'filter-postrouting',
        'postrouting',
        PRIORITY.filter,
        unjudged.map(({ rule }) => rule),
      ),
    ],
    sets: unjudged.flatMap(({ set }) => set ?? []),
  };
}
