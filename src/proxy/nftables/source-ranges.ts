/** `loadBalancerSourceRanges` on a gateway: one set of intervals for each list, however many ports have it. */
import type { Family } from '../../model/net/address';
import { rangeOf } from '../../model/net/address-range';
import { digestOfAll } from '../digest';
import type { SourceRestriction } from '../gateway/role';
import { intervalSet } from './intervals';
import { drop, inState } from './matches';
import { ip, isNotIn, verdictFrom } from './netlink/expressions';
import type { FilledSet, NftChain, NftRule } from './netlink/objects';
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
    ...restricted.map((each) => intervalSet(nameOf(each), family, each.sources.map(rangeOf))),
  ];
}
