/** `loadBalancerSourceRanges` on a gateway: one set of intervals for each list, however many ports have it. */
import { type Family, networkOf, type Prefix } from '../../model/net/address';
import type { Restriction } from '../gateway/role';
import { ip, isNotIn, verdictFrom } from './netlink/expressions';
import { drop, inState } from './matches';
import { type Chain, Field, type FilledSet, type Rule } from './netlink/objects';
import { portFields, portKey, portOperands } from './set-keys';

const RESTRICTED = 'restricted';

/** Both a list's set and its chain. */
function nameOf(index: number): string {
  return `admit-${index}`;
}

export function sourceRangeRule(family: Family): Rule {
  return { steps: [inState('new'), verdictFrom(portOperands(family), RESTRICTED)] };
}

export function sourceRangeChains(family: Family, restricted: readonly Restriction[]): Chain[] {
  return restricted.map((_, index) => ({
    name: nameOf(index),
    rules: [
      {
        steps: [isNotIn([ip(family, 'saddr')], nameOf(index)), drop],
        comment: 'outside loadBalancerSourceRanges',
      },
    ],
  }));
}

export function sourceRangeSets(family: Family, restricted: readonly Restriction[]): FilledSet[] {
  const ports = restricted.flatMap(({ listeners }, index) =>
    listeners.map((port) => [portKey(port.address, port), { code: 'goto', chain: nameOf(index) }] as const),
  );
  return [
    { name: RESTRICTED, key: portFields(family), value: 'verdict', elements: ports },
    ...restricted.map(({ sources }, index): FilledSet => ({
      name: nameOf(index),
      key: [Field[family]],
      kind: 'intervals',
      elements: intervalsOf(sources, Field[family].bytes * 8),
    })),
  ];
}

/** The kernel refuses intervals that overlap. */
function intervalsOf(ranges: readonly Prefix[], bits: number): FilledSet['elements'] {
  const spans = ranges
    .map((range) => {
      const start = BigInt(`0x${networkOf(range).address}`);
      return { start, end: start + (1n << BigInt(bits - range.length)) };
    })
    .sort((a, b) => Number(a.start - b.start));
  const merged: typeof spans = [];
  for (const span of spans) {
    const last = merged.at(-1);
    if (last === undefined || span.start > last.end) merged.push(span);
    else if (span.end > last.end) last.end = span.end;
  }
  const hex = (value: bigint): string => value.toString(16).padStart(bits / 4, '0');
  return merged.map(({ start, end }) => (end >> BigInt(bits) ? [hex(start)] : [hex(start), hex(end)]));
}
