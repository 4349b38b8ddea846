import type { Attributes } from '../../../linux/netlink/reader';
import { encode, NLM_F } from '../../../linux/netlink/writer';
import type { Netns } from '../../../linux/netns';
import {
  beginNetfilterMessage,
  netfilterAttributes,
  NFNL_SUBSYS,
  type TableFamily,
} from '../../../linux/nfnetlink';
import { hasCode } from '../../../model/errors';
import {
  NFT_MSG,
  NFTA_CHAIN,
  NFTA_GEN_ID,
  NFTA_OBJECT_TABLE,
  NFTA_RULE,
  NFTA_SET,
  NFTA_SET_ELEM_LIST,
  NFTA_TABLE,
} from './constants';
import { beginTableMessage } from './messages';
import type { NftTable } from './objects';

export interface TableContents {
  readonly flags: number;
  readonly chains: readonly { readonly name: string; readonly isBase: boolean }[];
  readonly sets: readonly string[];
}

/** Lists one kind of object in a table, or `within` one chain or set. The attributes are valid during `decode` only. */
export function list<T>(
  netns: Netns,
  table: NftTable<TableFamily>,
  type: number,
  decode: (object: Attributes) => T,
  within?: string,
): T[] {
  const request = encode((writer) => {
    const start = beginTableMessage(writer, table, type, NLM_F.DUMP);
    if (within !== undefined)
      writer.string(type === NFT_MSG.GETRULE ? NFTA_RULE.CHAIN : NFTA_SET_ELEM_LIST.SET, within);
    writer.endMessage(start);
  });
  const decodeOurs = (body: Buffer): T | undefined => {
    const object = netfilterAttributes(body);
    // Dumps of tables and chains ignore the table that the request names.
    return object.string(NFTA_OBJECT_TABLE) === table.name ? decode(object) : undefined;
  };
  return netns.netfilter.query('list nftables objects', request, decodeOurs, ['ENOENT']);
}

export function readTableContents(netns: Netns, table: NftTable<TableFamily>): TableContents | undefined {
  const [flags] = list(netns, table, NFT_MSG.GETTABLE, (found) => found.be32(NFTA_TABLE.FLAGS) ?? 0);
  if (flags === undefined) return undefined;
  return {
    flags,
    chains: list(netns, table, NFT_MSG.GETCHAIN, (chain) => ({
      name: chain.string(NFTA_CHAIN.NAME) ?? '',
      isBase: chain.nested(NFTA_CHAIN.HOOK) !== undefined,
    })),
    sets: list(netns, table, NFT_MSG.GETSET, (set) => set.string(NFTA_SET.NAME) ?? ''),
  };
}

/** The kernel counts every transaction in the namespace, whoever made it. */
export function readGeneration(netns: Netns): number {
  const request = encode((writer) =>
    writer.endMessage(beginNetfilterMessage(writer, NFNL_SUBSYS.NFTABLES, NFT_MSG.GETGEN, 0)),
  );
  const [generation = 0] = netns.netfilter.query('read the nftables generation', request, (body) =>
    netfilterAttributes(body).be32(NFTA_GEN_ID),
  );
  return generation;
}

export function hasNftables(netns: Netns): boolean {
  try {
    readGeneration(netns);
    return true;
  } catch (error) {
    if (hasCode(error, 'EINVAL', 'ENOTSUP', 'EPROTONOSUPPORT')) return false;
    throw error;
  }
}
