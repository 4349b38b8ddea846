import { hexOf } from '../../linux/hex';
import { REPLICATION_PORT } from '../../model/api/balancer';
import type { Family } from '../../model/net/address';
import type { GatewayRole, Listener } from '../gateway/role';
import { MARK_MASK, markOf } from '../marks';
import type { NetworkPlan } from '../section';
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
  ctOriginal,
  destinationPort,
  equals,
  hasAnyBit,
  icmpType,
  ip,
  isIn,
  isNotIn,
  meta,
  setBits,
  setFrom,
  verdict,
} from './netlink/expressions';
import { snatTo, snatToDestination } from './netlink/nat';
import {
  type Expression,
  Field,
  type FilledSet,
  hostWord,
  type NftChain,
  type NftRule,
} from './netlink/objects';
import { originalPortOperands, portFields, portKey } from './set-keys';
import { sourceRangeChains, sourceRangeRule, sourceRangeSets } from './source-ranges';

const ICMP = { IPv4: { protocol: '01', redirect: '05' }, IPv6: { protocol: '3a', redirect: '89' } } as const;
const IPS_DST_NAT = 0x20;
const isTranslated = hasAnyBit(ct('status'), hostWord(IPS_DST_NAT));
const accept = verdict({ code: 'accept' });

/** The sets that `gatewayChains` name, besides those of every plan. */
export function gatewaySets(family: Family, role: GatewayRole): FilledSet[] {
  const address = Field[family];
  const listenerSet = (name: string, listeners: readonly Listener[]): FilledSet => ({
    name,
    key: portFields(family),
    elements: listeners.map((port) => [portKey(port.address, port)]),
  });
  return [
    ...sourceRangeSets(family, role.restricted),
    listenerSet('keeping-client', role.keepingClient),
    listenerSet('from-own-address', role.fromOwnAddress),
    // A rule can't compare two fields of a packet, but it can look for them in a set of pairs.
    { name: 'returning', key: [address, address], elements: role.returning.map((item) => [item + item]) },
    ...(['toBackend', 'toClient'] as const).map((direction) => ({
      name: `class-${direction}`,
      key: [address],
      value: [Field.trafficClass],
      elements: role.shaped.map((vip) => [vip.address, hostWord(vip[direction])] as const),
    })),
  ];
}

/** What a gateway has in place of a client's chains. */
export function gatewayChains(plan: NetworkPlan, role: GatewayRole): NftChain[] {
  const { family } = plan;
  const redirects = {
    expressions: [isIcmp(family), equals(icmpType, ICMP[family].redirect), drop],
    comment: 'both ends are on this link, and must not bypass the translation',
  };
  return [
    filterChain('mark-prerouting', 'prerouting', PRIORITY.mangle, prerouting(plan)),
    ...sourceRangeChains(family, role.restricted),
    ...dnatChains(
      'prerouting',
      dnat(plan).map(({ expressions }) => ({ expressions: [isOn(plan), ...expressions] })),
    ),
    filterChain('filter-input', 'input', PRIORITY.filter, input(plan)),
    filterChain('filter-forward', 'forward', PRIORITY.filter, forward(plan)),
    filterChain('filter-output', 'output', PRIORITY.filter, [redirects]),
    snatChain(snat(plan, role)),
    refuseChain(family),
  ];
}

function isIcmp(family: Family): Expression {
  return equals(meta('l4proto'), ICMP[family].protocol);
}

function isFromLink({ uplink }: NetworkPlan): Expression {
  return equals(meta('iif'), hostWord(uplink.links[0]?.index ?? 0));
}

function prerouting(plan: NetworkPlan): NftRule[] {
  const mark = setBits(ct('mark'), MARK_MASK, markOf(plan.slot));
  return [
    {
      expressions: [inState('new'), isFromLink(plan), isToVip(plan), mark],
      comment: 'only from the network',
    },
    ...markPackets(plan),
    sourceRangeRule(plan.family),
  ];
}

function input(plan: NetworkPlan): NftRule[] {
  return [
    { expressions: [isIcmp(plan.family), accept] },
    refuseUntranslated(plan),
    { expressions: [equals(ct('direction'), CT_DIRECTION.reply), accept], comment: 'its own connections' },
    { expressions: [isTcp, equals(destinationPort, hexOf(REPLICATION_PORT, 2)), accept] },
    // Conntrack doesn't translate a reply that is out of the window, and a reset would end its connection.
    { expressions: [isFromLink(plan), isTcp, drop], comment: 'the gateway serves nothing else here' },
  ];
}

function forward(plan: NetworkPlan): NftRule[] {
  const vip = [ctOriginal(plan.family, 'daddr')];
  const classify = (direction: keyof typeof CT_DIRECTION, map: string): NftRule => ({
    expressions: [equals(ct('direction'), CT_DIRECTION[direction]), setFrom(meta('priority'), vip, map)],
  });
  return [
    classify('original', 'class-toBackend'),
    classify('reply', 'class-toClient'),
    { expressions: [isOn(plan), isFromLink(plan), isTranslated, accept] },
    { expressions: [drop], comment: 'nothing but translated connections' },
  ];
}

function snat(plan: NetworkPlan, { sourcePorts: ports }: GatewayRole): NftRule[] {
  const { family, uplink } = plan;
  const [client, backend] = [ip(family, 'saddr'), ip(family, 'daddr')];
  return [
    {
      expressions: [
        isIn(originalPortOperands(family), 'keeping-client'),
        isIn([backend, backend], 'returning'),
        isNotIn([client, backend], 'returning'),
        accept,
      ],
      comment: "keep the client's address, unless it is the backend's own",
    },
    ...uplink.sources.slice(0, 1).map((own) => ({
      expressions: [isOn(plan), isIn(originalPortOperands(family), 'from-own-address'), snatTo(family, own)],
    })),
    {
      expressions: [isOn(plan), isTranslated, snatToDestination(family, ports && [ports.first, ports.last])],
      comment: 'from the shared address, so that any gateway can go on with it',
    },
  ];
}
