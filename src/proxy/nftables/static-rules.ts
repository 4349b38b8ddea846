import { LOOPBACK_INDEX } from '../../linux/rtnetlink/links';
import type { Family } from '../../model/net/address';
import { MARK_MASK, markOf } from '../marks';
import type { NetworkPlan } from '../services/plan';
import {
  ct,
  CT_DIRECTION,
  equals,
  hasAnyBit,
  ip,
  isIn,
  isNotIn,
  meta,
  rejectAsUnreachable,
  rejectWithReset,
  setBits,
  snatTo,
  sourceMac,
  tcpFlags,
  verdict,
} from './netlink/expressions';
import { gatewayChains, gatewaySets } from './gateway';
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
import { type Chain, Field, type FilledSet, hostWord, type Rule } from './netlink/objects';
import { setName } from './set-keys';

const TCP_RST = '04';

/** The chains of one family that are the same whatever Services there are. */
export function frameChains(family: Family, paths: readonly NetworkPlan[]): Chain[] {
  const [first] = paths;
  return [
    ...(first?.role?.kind === 'gateway' ? gatewayChains(first, first.role) : clientChains(paths)),
    {
      name: 'guard',
      base: { type: 'filter', hook: 'postrouting', priority: PRIORITY.filter },
      rules: paths.flatMap(guard),
    },
    refuse(family),
    ...paths.map(leave),
  ];
}

/** The sets that the frame's rules name, and that are the same whatever Services there are. */
export function frameSets({ family, slot, uplink, role }: NetworkPlan): FilledSet[] {
  return [
    {
      name: setName('sources', { slot }),
      key: [Field[family]],
      elements: uplink.sources.map((own) => [own]),
    },
    ...(role?.kind === 'gateway' ? gatewaySets(family, role) : []),
  ];
}

function clientChains(paths: readonly NetworkPlan[]): Chain[] {
  const each = (rules: (path: NetworkPlan) => Rule[]): Rule[] => paths.flatMap(rules);
  // DNAT routes a packet again by itself, and by its mark. Only replies through a gateway aren't translated.
  const type = paths.some(({ role }) => role?.kind === 'return') ? 'route' : 'filter';
  return [
    { name: 'steer', base: { type, hook: 'output', priority: PRIORITY.mangle }, rules: each(steer) },
    ...dispatchChains('output', each(dispatch)),
    {
      name: 'screen',
      base: { type: 'filter', hook: 'output', priority: PRIORITY.filter },
      rules: each(screen),
    },
    {
      name: 'source',
      base: { type: 'nat', hook: 'postrouting', priority: PRIORITY.snat },
      rules: each(source),
    },
    {
      name: 'replies',
      base: { type: 'filter', hook: 'prerouting', priority: PRIORITY.mangle },
      rules: [...each(tieToGateway), ...each(markPackets)],
    },
  ];
}

// The mark is on the connection, so one that is under way stays on its network after its Service is gone.
function steer(path: NetworkPlan): Rule[] {
  const steps = [inState('new'), isToVip(path), setBits(ct('mark'), MARK_MASK, markOf(path.slot))];
  return [{ steps, comment: 'tie the connection to the network' }, ...markPackets(path)];
}

// On every packet, so that the replies follow a connection that another gateway has taken over.
function tieToGateway({ slot, uplink, role }: NetworkPlan): Rule[] {
  if (role?.kind !== 'return') return [];
  return uplink.links.map(({ index }) => ({
    steps: [
      equals(meta('iif'), hostWord(index)),
      equals(sourceMac, role.mac),
      equals(ct('direction'), CT_DIRECTION.original),
      setBits(ct('mark'), MARK_MASK, markOf(slot)),
    ],
    comment: 'reply through the gateway that sent it',
  }));
}

function screen(path: NetworkPlan): Rule[] {
  const isFromNetwork = isIn([ip(path.family, 'saddr')], setName('sources', path));
  return [
    {
      steps: [isToVip(path), verdict({ code: 'goto', chain: 'refuse' })],
      comment: 'no backend was picked',
    },
    // Conntrack doesn't translate a reply that is out of the window. The pod knows no such connection,
    // and its reset would end the real one at the backend.
    {
      steps: [inState('invalid'), isFromNetwork, isTcp, hasAnyBit(tcpFlags, TCP_RST), drop],
      comment: 'no reset for an untranslated reply',
    },
  ];
}

function refuse(family: Family): Chain {
  return {
    name: 'refuse',
    // A reset, because on IPv6 the ICMP error takes a second to end a connect().
    rules: [
      { steps: [inState('invalid'), drop] },
      { steps: [isTcp, rejectWithReset] },
      { steps: [rejectAsUnreachable(family)] },
    ],
  };
}

// In postrouting, because the output hook still shows the link from before the translation.
function guard(path: NetworkPlan): Rule[] {
  return [{ steps: [isOn(path), verdict({ code: 'goto', chain: `leave-${path.slot}` })] }];
}

function leave({ slot, uplink }: NetworkPlan): Chain {
  const allowed = [...uplink.links.map(({ index }) => index), LOOPBACK_INDEX];
  return {
    name: `leave-${slot}`,
    rules: [
      // A tunnel would route its outer packet by the mark too.
      { steps: [setBits(meta('mark'), MARK_MASK, 0)] },
      ...allowed.map((index) => ({
        steps: [equals(meta('oif'), hostWord(index)), verdict({ code: 'accept' })],
      })),
      { steps: [drop], comment: 'never by another network' },
    ],
  };
}

function source(path: NetworkPlan): Rule[] {
  const { family, slot, uplink } = path;
  return uplink.sources.slice(0, 1).map((address) => ({
    steps: [
      isOn(path),
      isNotIn([ip(family, 'saddr')], setName('sources', { slot })),
      snatTo(family, address),
    ],
    comment: "never from another network's address",
  }));
}
