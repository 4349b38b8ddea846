import { MARK_MASK, markOf } from '../marks';
import type { NetworkPlan } from '../services/plan';
import { PROTOCOL_NUMBER } from '../services/service';
import {
  ct,
  CT_STATE,
  equals,
  hasAnyBit,
  ip,
  isIn,
  masked,
  meta,
  setBits,
  verdict,
  verdictFrom,
} from './netlink/expressions';
import { type Chain, hexOf, hostWord, type Rule, type Step } from './netlink/objects';
import { type Place, portOperands, setName } from './set-keys';

export const PRIORITY = {
  mangle: -150,
  /** After the usual -100, so that a mesh sidecar's REDIRECT wins whichever was installed first. */
  dispatch: -90,
  filter: 0,
  afterFilter: 1,
  snat: 100,
} as const;

export const isTcp = equals(meta('l4proto'), hexOf(PROTOCOL_NUMBER.TCP, 1));
export const drop = verdict({ code: 'drop' });

export function isOn({ slot }: Place): Step {
  return equals(masked(ct('mark'), hostWord(MARK_MASK)), hostWord(markOf(slot)));
}

export function isToVip(path: NetworkPlan): Step {
  return isIn([ip(path.family, 'daddr')], setName('vips', path));
}

export function inState(state: keyof typeof CT_STATE): Step {
  return hasAnyBit(ct('state'), hostWord(CT_STATE[state]));
}

export function markPackets(path: NetworkPlan): Rule[] {
  const steps = [isOn(path), setBits(meta('mark'), MARK_MASK, markOf(path.slot))];
  return [{ steps, comment: "use the network's routing table" }];
}

/**
 * Two chains with the same rules. A packet that is in the first when a transaction lands can find a new
 * element with an old chain, and so no backend. The second then gives it one, instead of a refusal.
 */
export function dispatchChains(hook: 'output' | 'prerouting', rules: readonly Rule[]): Chain[] {
  return ['dispatch', 'dispatch-again'].map((name, index) => ({
    name,
    base: { type: 'nat', hook, priority: PRIORITY.dispatch + index },
    rules,
  }));
}

export function dispatch(path: NetworkPlan): Rule[] {
  return [{ steps: [verdictFrom(portOperands(path.family), setName('services', path))] }];
}
