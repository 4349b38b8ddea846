import type { Family } from '../../model/net/address';
import type { GatewayRole } from '../gateway/role';
import { MARK_MASK, markOf } from '../marks';
import type { NetworkPlan } from '../services/plan';
import {
  ct,
  CT_DIRECTION,
  ctOriginal,
  equals,
  hasAnyBit,
  icmpType,
  ip,
  isIn,
  isNotIn,
  meta,
  setBits,
  setFrom,
  snatTo,
  verdict,
} from './netlink/expressions';
import {
  dispatch,
  dispatchChains,
  drop,
  inState,
  isOn,
  isTcp,
  isToVip,
  markPackets,
  PRIORITY,
} from './matches';
import { type Chain, Field, type FilledSet, hostWord, type Rule, type Step } from './netlink/objects';
import { originalPortOperands, portFields, portKey } from './set-keys';
import { sourceRangeChains, sourceRangeRule, sourceRangeSets } from './source-ranges';

const ICMP = { IPv4: { protocol: '01', redirect: '05' }, IPv6: { protocol: '3a', redirect: '89' } } as const;
const IPS_DST_NAT = 0x20;
const accept = verdict({ code: 'accept' });

/** The sets that `gatewayChains` name, besides those of every path. */
export function gatewaySets(family: Family, role: GatewayRole): FilledSet[] {
  const address = Field[family];
  const key = portFields(family);
  return [
    ...sourceRangeSets(family, role.restricted),
    { name: 'transparent', key, elements: role.transparent.map((port) => [portKey(port.address, port)]) },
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
export function gatewayChains(path: NetworkPlan, role: GatewayRole): Chain[] {
  const filter = (hook: 'input' | 'forward' | 'output'): Chain['base'] => ({
    type: 'filter',
    hook,
    priority: PRIORITY.filter,
  });
  const { family } = path;
  return [
    {
      name: 'arrive',
      base: { type: 'filter', hook: 'prerouting', priority: PRIORITY.mangle },
      rules: arrive(path),
    },
    ...sourceRangeChains(family, role.restricted),
    ...dispatchChains(
      'prerouting',
      dispatch(path).map(({ steps }) => ({ steps: [isOn(path), ...steps] })),
    ),
    { name: 'screen', base: filter('input'), rules: screen(path) },
    { name: 'forward', base: filter('forward'), rules: forward(path) },
    {
      name: 'redirects',
      base: filter('output'),
      rules: [
        {
          steps: [isIcmp(family), equals(icmpType, ICMP[family].redirect), drop],
          comment: 'both ends are on this link, and must not bypass the translation',
        },
      ],
    },
    {
      name: 'source',
      base: { type: 'nat', hook: 'postrouting', priority: PRIORITY.snat },
      rules: source(path),
    },
  ];
}

function isIcmp(family: Family): Step {
  return equals(meta('l4proto'), ICMP[family].protocol);
}

function isFromLink({ uplink }: NetworkPlan): Step {
  return equals(meta('iif'), hostWord(uplink.links[0]?.index ?? 0));
}

function arrive(path: NetworkPlan): Rule[] {
  const tie = setBits(ct('mark'), MARK_MASK, markOf(path.slot));
  return [
    { steps: [inState('new'), isFromLink(path), isToVip(path), tie], comment: 'only from the network' },
    ...markPackets(path),
    sourceRangeRule(path.family),
  ];
}

function screen(path: NetworkPlan): Rule[] {
  return [
    { steps: [isIcmp(path.family), accept] },
    {
      steps: [isToVip(path), verdict({ code: 'goto', chain: 'refuse' })],
      comment: 'no backend was picked',
    },
    // Conntrack doesn't translate a reply that is out of the window, and a reset would end its connection.
    { steps: [isFromLink(path), isTcp, drop], comment: 'the gateway serves nothing of its own here' },
  ];
}

function forward(path: NetworkPlan): Rule[] {
  const vip = [ctOriginal(path.family, 'daddr')];
  const classify = (direction: keyof typeof CT_DIRECTION, map: string): Rule => ({
    steps: [equals(ct('direction'), CT_DIRECTION[direction]), setFrom(meta('priority'), vip, map)],
  });
  return [
    classify('original', 'class-toBackend'),
    classify('reply', 'class-toClient'),
    { steps: [isOn(path), isFromLink(path), hasAnyBit(ct('status'), hostWord(IPS_DST_NAT)), accept] },
    { steps: [drop], comment: 'nothing but translated connections' },
  ];
}

function source(path: NetworkPlan): Rule[] {
  const { family, uplink } = path;
  const [client, backend] = [ip(family, 'saddr'), ip(family, 'daddr')];
  return [
    {
      steps: [
        isIn(originalPortOperands(family), 'transparent'),
        isIn([backend, backend], 'returning'),
        isNotIn([client, backend], 'returning'),
        accept,
      ],
      comment: "keep the client's address, unless it is the backend's own",
    },
    ...uplink.sources.slice(0, 1).map((own) => ({ steps: [isOn(path), snatTo(family, own)] })),
  ];
}
