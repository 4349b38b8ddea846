import { existsSync } from 'node:fs';
import { encode } from '../../linux/netlink/writer';
import type { Netns } from '../../linux/netns';
import { beginNetfilterMessage, NFNL_SUBSYS } from '../../linux/nfnetlink';
import { hasCode } from '../../model/errors';
import type { Family } from '../../model/net/address';
import { NFT_MSG, NFTA_CHAIN, NFTA_OBJECT_TABLE } from '../nftables/netlink/constants';
import { list } from '../nftables/netlink/listing';
import { batch } from '../nftables/netlink/messages';
import type { IptablesTable } from './chain';
import type { Flavour } from './tools';

const NFNL_SUBSYS_NFT_COMPAT = 11;
const NFNL_MSG_COMPAT_GET = 0;
const NFTA_COMPAT = { NAME: 1, REV: 2, TYPE: 3 } as const;
const COMPAT_TARGET = 1;
const NLM_F_NONREC = 0x100;
const BUILT_IN_CHAINS = ['PREROUTING', 'INPUT', 'FORWARD', 'OUTPUT', 'POSTROUTING'];

/** Asks without running iptables, whose legacy flavour leaves behind every table that it looks at. */
export function kernelRuns(netns: Netns, flavour: Flavour): boolean {
  if (flavour === 'legacy') return existsSync('/proc/self/net/ip_tables_names');
  const request = encode((writer) => {
    const start = beginNetfilterMessage(writer, NFNL_SUBSYS_NFT_COMPAT, NFNL_MSG_COMPAT_GET, 0, 'IPv4');
    writer.string(NFTA_COMPAT.NAME, 'DNAT');
    writer.be32(NFTA_COMPAT.REV, 1);
    writer.be32(NFTA_COMPAT.TYPE, COMPAT_TARGET);
    writer.endMessage(start);
  });
  try {
    netns.netfilter.execute("ask for iptables' DNAT", request);
    return true;
  } catch (error) {
    if (hasCode(error, 'EINVAL', 'ENOENT', 'ENOTSUP', 'EPROTONOSUPPORT')) return false;
    throw error;
  }
}

/**
 * iptables-nft can't delete a table. The kernel refuses this if someone has anything else there.
 * Says whether it went.
 */
export function deleteEmptyTable(netns: Netns, family: Family, table: IptablesTable): boolean {
  const chains = list(
    netns,
    { family, name: table },
    NFT_MSG.GETCHAIN,
    (chain) => chain.string(NFTA_CHAIN.NAME) ?? '',
  );
  const requests = encode((writer) => {
    for (const chain of [...chains.filter((name) => BUILT_IN_CHAINS.includes(name)), undefined]) {
      const type = chain === undefined ? NFT_MSG.DELTABLE : NFT_MSG.DELCHAIN;
      const start = beginNetfilterMessage(writer, NFNL_SUBSYS.NFTABLES, type, NLM_F_NONREC, family);
      writer.string(NFTA_OBJECT_TABLE, table);
      if (chain !== undefined) writer.string(NFTA_CHAIN.NAME, chain);
      writer.endMessage(start);
    }
  });
  try {
    netns.netfilter.execute(`delete the empty ${table} table`, batch([requests]));
    return true;
  } catch (error) {
    if (hasCode(error, 'EBUSY', 'ENOENT')) return false;
    throw error;
  }
}
