/** `loadBalancerSourceRanges` on a gateway: one set of intervals for each list, however many ports have it. */
import { type Family, networkOf, type Prefix } from '../../model/net/address';
import { digestOfAll } from '../digest';
import type { SourceRestriction } from '../gateway/role';
import { drop, inState } from './matches';
import { ip, isNotIn, verdictFrom } from './netlink/expressions';
import { Field, type FilledSet, type NftChain, type NftRule } from './netlink/objects';
import { portFields, portKey, portOperands } from './set-keys';

const RESTRICTED = 'restricted';

/**
 * Both a list's set and its chain. Another list has another name, so intervals are never edited. With one of its own
 * ports in the name, a tenant who makes two digests collide still can't take another's set.
 */
function nameOf({ listeners: [first], sources }: SourceRestriction): string {
  const digest = digestOfAll(sources.map(({ address, length }) => `${address}/${length}`));
  return ['ranges', first?.address, first?.protocol, first?.port, digest.toString(16)].join('-');
}

export function sourceRangeRule(family: Family): NftRule {
  return { expressions: [inState('new'), verdictFrom(portOperands(family), RESTRICTED)] };
}

export function sourceRangeChains(family: Family, restricted: readonly SourceRestriction[]): NftChain[] {
  return restricted.map(nameOf).map((name) => ({
    name,
    rules: [
      {
        expressions: [isNotIn([ip(family, 'saddr')], name), drop],
        comment: 'outside loadBalancerSourceRanges',
      },
    ],
  }));
}

export function sourceRangeSets(family: Family, restricted: readonly SourceRestriction[]): FilledSet[] {
  const ports = restricted.flatMap((restriction) => {
    const toList = { code: 'goto', chain: nameOf(restriction) } as const;
    return restriction.listeners.map((port) => [portKey(port.address, port), toList] as const);
  });
  return [
    { name: RESTRICTED, key: portFields(family), value: 'verdict', elements: ports },
    ...restricted.map((restriction): FilledSet => ({
      name: nameOf(restriction),
      key: [Field[family]],
      kind: 'intervals',
      elements: intervalsOf(restriction.sources, Field[family].bytes * 8),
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
