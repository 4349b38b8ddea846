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
  masked,
  meta,
  setBits,
  verdict,
  verdictFrom,
} from './expressions';
import { hexOf, hostWord, type Rule, type Step } from './objects';
import { portOperands, setNames } from './ports';

export const PRIORITY = {
  mangle: -150,
  /** After the usual -100, so that a mesh sidecar's REDIRECT wins whichever was installed first. */
  dispatch: -90,
  filter: 0,
  snat: 100,
} as const;

export const isTcp = equals(meta('l4proto'), hexOf(PROTOCOL_NUMBER.TCP, 1));
export const drop = verdict({ code: 'drop' });

export function isOn({ slot }: Path): Step {
  return equals(masked(ct('mark'), hostWord(MARK_MASK)), hostWord(markOf(slot)));
}

export function isToFront({ family, slot }: Path): Step {
  return isIn([ip(family, 'daddr')], setNames(slot).fronts);
}

export function inState(state: keyof typeof CT_STATE): Step {
  return hasAnyBit(ct('state'), hostWord(CT_STATE[state]));
}

export function markPackets(path: Path): Rule[] {
  const steps = [isOn(path), setBits(meta('mark'), MARK_MASK, markOf(path.slot))];
  return [{ steps, comment: "use the network's routing table" }];
}

export function dispatch({ family, slot }: Path): Rule[] {
  return [{ steps: [verdictFrom(portOperands(family), setNames(slot).services)] }];
}
