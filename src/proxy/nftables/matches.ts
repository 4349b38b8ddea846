import { hexOf } from '../../linux/hex';
import type { Family } from '../../model/net/address';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';
import { MARK_MASK, markOf } from '../marks';
import type { NetworkPlan } from '../section';
import type { HOOK } from './netlink/constants';
import {
  ct,
  CT_STATE,
  differs,
  equals,
  hasAnyBit,
  ip,
  isIn,
  masked,
  meta,
  rejectAsUnreachable,
  rejectWithReset,
  setBits,
  verdict,
  verdictFrom,
} from './netlink/expressions';
import { type Expression, hostWord, type NftChain, type NftRule } from './netlink/objects';
import { type PlanKey, portOperands, setName } from './set-keys';

export const PRIORITY = {
  afterConntrack: -160,
  mangle: -150,
  /** After the usual -100, so that a mesh sidecar's REDIRECT wins whichever was installed first. */
  dnat: -90,
  filter: 0,
  afterFilter: 1,
  snat: 100,
} as const;

export const isTcp = equals(meta('l4proto'), hexOf(PROTOCOL_NUMBER.TCP, 1));
export const drop = verdict({ code: 'drop' });

export function isOn({ slot }: PlanKey): Expression {
  return equals(masked(ct('mark'), hostWord(MARK_MASK)), hostWord(markOf(slot)));
}

export function isToVip(plan: NetworkPlan): Expression {
  return isIn([ip(plan.family, 'daddr')], setName('vips', plan));
}

export function inState(state: keyof typeof CT_STATE): Expression {
  return hasAnyBit(ct('state'), hostWord(CT_STATE[state]));
}

export function markPackets(plan: NetworkPlan): NftRule[] {
  const expressions = [isOn(plan), setBits(meta('mark'), MARK_MASK, markOf(plan.slot))];
  return [{ expressions, comment: "use the network's routing table" }];
}

/**
 * Two chains with the same rules. A packet that is in the first when a transaction lands can find a new
 * element with an old chain, and so no backend. The second then gives it one, instead of a refusal.
 */
export function dnatChains(hook: 'output' | 'prerouting', rules: readonly NftRule[]): NftChain[] {
  return [`nat-${hook}`, `nat-${hook}-again`].map((name, index) => ({
    name,
    base: { type: 'nat', hook, priority: PRIORITY.dnat + index },
    rules,
  }));
}

/** A socket outside the network's VRF has another source. It could get no reply, so it gets no backend. */
export function dnat(plan: NetworkPlan): NftRule[] {
  const isInVrf =
    plan.role || !plan.uplink.vrf ? [] : [isIn([ip(plan.family, 'saddr')], setName('sources', plan))];
  return [{ expressions: [...isInVrf, verdictFrom(portOperands(plan.family), setName('services', plan))] }];
}

export function filterChain(
  name: string,
  hook: keyof typeof HOOK,
  priority: number,
  rules: readonly NftRule[],
): NftChain {
  return { name, base: { type: 'filter', hook, priority }, rules };
}

export function snatChain(rules: readonly NftRule[]): NftChain {
  return {
    name: 'nat-postrouting',
    base: { type: 'nat', hook: 'postrouting', priority: PRIORITY.snat },
    rules,
  };
}

export function refuseUntranslated(plan: NetworkPlan): NftRule {
  const { vrf } = plan.uplink;
  const isPastVrf = vrf ? [differs(meta('oif'), hostWord(vrf.index))] : [];
  return {
    expressions: [isToVip(plan), ...isPastVrf, verdict({ code: 'goto', chain: 'refuse' })],
    comment: 'no backend was picked',
  };
}

export function refuseChain(family: Family): NftChain {
  return {
    name: 'refuse',
    // A reset, because on IPv6 the ICMP error takes a second to end a connect().
    rules: [
      { expressions: [inState('invalid'), drop] },
      { expressions: [isTcp, rejectWithReset] },
      { expressions: [rejectAsUnreachable(family)] },
    ],
  };
}
