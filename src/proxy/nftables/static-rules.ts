import { LOOPBACK_INDEX } from '../../linux/rtnetlink/links';
import type { Family } from '../../model/net/address';
import { allowedLinks, type Uplink } from '../links/uplink';
import { MARK_MASK, markOf } from '../marks';
import { Memo } from '../memo';
import type { NetworkPlan, Section } from '../section';
import { gatewayChains, gatewaySets } from './gateway';
import {
  dnat,
  dnatChains,
  drop,
  filterChain,
  inState,
  isOn,
  isTcp,
  isToVip,
  markPackets,
  PRIORITY,
  refuseChain,
  refuseUntranslated,
  snatChain,
} from './matches';
import {
  ct,
  CT_DIRECTION,
  equals,
  hasAnyBit,
  ip,
  isIn,
  isNotIn,
  meta,
  setBits,
  sourceMac,
  tcpFlags,
  verdict,
} from './netlink/expressions';
import { snatTo } from './netlink/nat';
import { Field, type FilledSet, hostWord, type NftChain, type NftRule } from './netlink/objects';
import { setName } from './set-keys';

const TCP_RST = '04';

/** The chains and sets of a table that are the same whatever backends there are. */
export interface StaticRules {
  readonly chains: readonly NftChain[];
  readonly sets: readonly FilledSet[];
}

export const NO_RULES: StaticRules = { chains: [], sets: [] };
/** A set with a capacity takes less memory. */
const MIN_SOURCES = 16;

const known = new Memo<Uplink, { inputs: readonly unknown[]; rules: StaticRules }>();

/** For a section whose plans are of one family. The same object for as long as their uplinks and roles are. */
export function staticRules(section: Section): StaticRules {
  const { plans } = section;
  const [first] = plans;
  if (first === undefined) return NO_RULES;
  const inputs = [...plans.map(({ uplink }) => uplink), ...plans.map(({ role }) => role)];
  const build = (): { inputs: readonly unknown[]; rules: StaticRules } => ({
    inputs,
    rules: rulesOf(first, plans),
  });
  const last = known.get(first.uplink, plans.map(({ slot }) => slot).join(), build);
  if (last.inputs.some((input, index) => input !== inputs[index])) Object.assign(last, build());
  return last.rules;
}

function rulesOf(first: NetworkPlan, plans: readonly NetworkPlan[]): StaticRules {
  const { family, role } = first;
  const own =
    role?.kind === 'gateway'
      ? gatewayChains(first, role)
      : role
        ? returnChains(plans)
        : clientChains(family, plans);
  return {
    chains: [
      ...own,
      filterChain('filter-postrouting', 'postrouting', PRIORITY.filter, plans.flatMap(toLinkCheck)),
      ...plans.map(linkCheck),
    ],
    sets: [...plans.map(sourcesSet), ...(role?.kind === 'gateway' ? gatewaySets(family, role) : [])],
  };
}

function sourcesSet({ family, slot, uplink }: NetworkPlan): FilledSet {
  return {
    name: setName('sources', { slot }),
    key: [Field[family]],
    capacity: Math.max(MIN_SOURCES, uplink.sources.length),
    elements: uplink.sources.map((own) => [own]),
  };
}

function clientChains(family: Family, plans: readonly NetworkPlan[]): NftChain[] {
  const filter = (plan: NetworkPlan): NftRule[] => [refuseUntranslated(plan), dropStrayReset(plan)];
  return [
    // DNAT routes a packet again by itself, and by its mark.
    filterChain('mark-output', 'output', PRIORITY.mangle, plans.flatMap(markConnection)),
    ...dnatChains('output', plans.flatMap(dnat)),
    filterChain('filter-output', 'output', PRIORITY.filter, plans.flatMap(filter)),
    snatChain(plans.flatMap(snat)),
    filterChain('mark-prerouting', 'prerouting', PRIORITY.mangle, plans.flatMap(markPackets)),
    refuseChain(family),
  ];
}

function returnChains(plans: readonly NetworkPlan[]): NftChain[] {
  const marks = plans.flatMap(markPackets);
  return [
    // These replies aren't translated, so only a chain of this type has them routed by their mark.
    { name: 'mark-output', base: { type: 'route', hook: 'output', priority: PRIORITY.mangle }, rules: marks },
    filterChain('filter-output', 'output', PRIORITY.filter, plans.map(dropStrayReset)),
    filterChain('mark-prerouting', 'prerouting', PRIORITY.mangle, [
      ...plans.flatMap(markFromGateway),
      ...marks,
    ]),
  ];
}

// The mark is on the connection, so one that is under way stays on its network after its Service is gone.
function markConnection(plan: NetworkPlan): NftRule[] {
  const expressions = [inState('new'), isToVip(plan), setBits(ct('mark'), MARK_MASK, markOf(plan.slot))];
  return [{ expressions, comment: 'tie the connection to the network' }, ...markPackets(plan)];
}

// On every packet, so that the replies follow a connection that another gateway has taken over.
function markFromGateway({ slot, uplink, role }: NetworkPlan): NftRule[] {
  if (role?.kind !== 'return') return [];
  return uplink.links.map(({ index }) => ({
    expressions: [
      equals(meta('iif'), hostWord(index)),
      equals(sourceMac, role.mac),
      equals(ct('direction'), CT_DIRECTION.original),
      setBits(ct('mark'), MARK_MASK, markOf(slot)),
    ],
    comment: 'reply through the gateway that sent it',
  }));
}

/**
 * Conntrack doesn't translate a reply that is out of the window. The pod knows no such connection, and its reset
 * would end the real one at the backend.
 */
function dropStrayReset(plan: NetworkPlan): NftRule {
  const isFromNetwork = isIn([ip(plan.family, 'saddr')], setName('sources', plan));
  return {
    expressions: [inState('invalid'), isFromNetwork, isTcp, hasAnyBit(tcpFlags, TCP_RST), drop],
    comment: 'no reset for an untranslated reply',
  };
}

// In postrouting, because the output hook still shows the link from before the translation.
function toLinkCheck(plan: NetworkPlan): NftRule[] {
  return [{ expressions: [isOn(plan), verdict({ code: 'goto', chain: `check-link-${plan.slot}` })] }];
}

function linkCheck({ slot, uplink }: NetworkPlan): NftChain {
  const allowed = [...allowedLinks(uplink).map(({ index }) => index), LOOPBACK_INDEX];
  return {
    name: `check-link-${slot}`,
    rules: [
      // A tunnel would route its outer packet by the mark too.
      { expressions: [setBits(meta('mark'), MARK_MASK, 0)] },
      ...allowed.map((index) => ({
        expressions: [equals(meta('oif'), hostWord(index)), verdict({ code: 'accept' })],
      })),
      { expressions: [drop], comment: 'never by another network' },
    ],
  };
}

function snat(plan: NetworkPlan): NftRule[] {
  const { family, slot, uplink } = plan;
  return uplink.sources.slice(0, 1).map((address) => ({
    expressions: [
      isOn(plan),
      isNotIn([ip(family, 'saddr')], setName('sources', { slot })),
      snatTo(family, address),
    ],
    comment: "never from another network's address",
  }));
}
