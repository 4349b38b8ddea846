import { LOOPBACK_INDEX } from '../../linux/rtnetlink/links';
import type { Family } from '../../model/address';
import { MARK_MASK, markOf } from '../identifiers';
import type { Path } from '../plan';
import { PROTOCOL_NUMBER } from '../service';
import {
  ct,
  CT_STATE,
  equals,
  hasAnyBit,
  ip,
  isIn,
  isNotIn,
  masked,
  meta,
  natTo,
  rejectAsUnreachable,
  rejectWithReset,
  setBits,
  tcpFlags,
  verdict,
  verdictFrom,
} from './expressions';
import { type Chain, hexOf, hostWord, type Rule, type Step } from './objects';
import { portOperands, setNames } from './ports';

const PRIORITY = {
  mangle: -150,
  /** After the usual -100, so that a mesh sidecar's REDIRECT wins whichever was installed first. */
  dispatch: -90,
  filter: 0,
  snat: 100,
} as const;
const TCP_RST = '04';

const isTcp = equals(meta('l4proto'), hexOf(PROTOCOL_NUMBER.TCP, 1));
const drop = verdict({ code: 'drop' });

/** The chains of one family that are the same whatever Services there are. */
export function frameChains(family: Family, paths: readonly Path[]): Chain[] {
  const each = (rules: (path: Path) => Rule[]): Rule[] => paths.flatMap(rules);
  return [
    { name: 'steer', base: { type: 'route', hook: 'output', priority: PRIORITY.mangle }, rules: each(steer) },
    {
      name: 'dispatch',
      base: { type: 'nat', hook: 'output', priority: PRIORITY.dispatch },
      rules: each(dispatch),
    },
    {
      name: 'screen',
      base: { type: 'filter', hook: 'output', priority: PRIORITY.filter },
      rules: each(screen),
    },
    {
      name: 'guard',
      base: { type: 'filter', hook: 'postrouting', priority: PRIORITY.filter },
      rules: each(guard),
    },
    {
      name: 'source',
      base: { type: 'nat', hook: 'postrouting', priority: PRIORITY.snat },
      rules: each(source),
    },
    {
      name: 'replies',
      base: { type: 'filter', hook: 'prerouting', priority: PRIORITY.mangle },
      rules: each(markPackets),
    },
    refuse(family),
    ...paths.map(leave),
  ];
}

function isOn({ slot }: Path): Step {
  return equals(masked(ct('mark'), hostWord(MARK_MASK)), hostWord(markOf(slot)));
}

function isToFront({ family, slot }: Path): Step {
  return isIn([ip(family, 'daddr')], setNames(slot).fronts);
}

function inState(state: keyof typeof CT_STATE): Step {
  return hasAnyBit(ct('state'), hostWord(CT_STATE[state]));
}

// The mark is on the connection, so one that is under way stays on its network after its Service is gone.
function steer(path: Path): Rule[] {
  const steps = [inState('new'), isToFront(path), setBits(ct('mark'), MARK_MASK, markOf(path.slot))];
  return [{ steps, comment: 'tie the connection to the network' }, ...markPackets(path)];
}

function markPackets(path: Path): Rule[] {
  const steps = [isOn(path), setBits(meta('mark'), MARK_MASK, markOf(path.slot))];
  return [{ steps, comment: "use the network's routing table" }];
}

function dispatch({ family, slot }: Path): Rule[] {
  return [{ steps: [verdictFrom(portOperands(family), setNames(slot).services)] }];
}

function screen(path: Path): Rule[] {
  const isFromNetwork = isIn([ip(path.family, 'saddr')], setNames(path.slot).sources);
  return [
    {
      steps: [isToFront(path), verdict({ code: 'goto', chain: 'refuse' })],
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
function guard(path: Path): Rule[] {
  return [{ steps: [isOn(path), verdict({ code: 'goto', chain: `leave-${path.slot}` })] }];
}

function leave({ slot, egress }: Path): Chain {
  const allowed = [...egress.links.map(({ index }) => index), LOOPBACK_INDEX];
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

function source(path: Path): Rule[] {
  const { family, slot, egress } = path;
  return egress.sources.slice(0, 1).map((address) => ({
    steps: [
      isOn(path),
      isNotIn([ip(family, 'saddr')], setNames(slot).sources),
      natTo('snat', family, address),
    ],
    comment: "never from another network's address",
  }));
}
