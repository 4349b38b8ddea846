import type { Attributes } from '../../../linux/netlink/reader';
import type { Netns } from '../../../linux/netns';
import { FILTER_KINDS } from '../../policy/filter';
import { NFT_MSG, NFTA_COUNTER, NFTA_EXPR, NFTA_RULE } from '../netlink/constants';
import { list } from '../netlink/listing';
import { dropChainOf } from './filter-rules';
import { type DropCounts, POLICY_TABLE } from './tables';

/** The packets that each kind of filter has dropped since the pod last had none. */
export function readDrops(netns: Netns): DropCounts {
  return Object.fromEntries(
    FILTER_KINDS.map((kind) => [
      kind,
      list(netns, POLICY_TABLE, NFT_MSG.GETRULE, packetsOf, dropChainOf(kind))[0] ?? 0,
    ]),
  );
}

function packetsOf(rule: Attributes): number {
  const counter = rule
    .nested(NFTA_RULE.EXPRESSIONS)
    ?.list()
    .find((expression) => expression.string(NFTA_EXPR.NAME) === 'counter');
  return counter?.nested(NFTA_EXPR.DATA)?.be64(NFTA_COUNTER.PACKETS) ?? 0;
}
