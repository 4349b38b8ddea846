import { encode, NLM_F } from '../../linux/netlink/writer';
import type { Netns } from '../../linux/netns';
import { netfilterAttributes, NFNL_SUBSYS } from '../../linux/nfnetlink';
import {
  NFT_MSG,
  NFTA_OBJECT_TABLE,
  NFTA_SET_ELEM_LIST,
  TABLE,
} from '../../proxy/nftables/netlink/constants';
import { decodeElements } from '../../proxy/nftables/kernel-digest';
import { type Fenced, fenceScript } from './fence-rules';
import { loadScript } from '../nft';

const NFPROTO_NETDEV = 5;

/**
 * A keepalived that is frozen or killed leaves its addresses on the link, and the kernel would answer for them
 * beside the new holder. So each advert that keepalived sends to itself renews a timed element, without which
 * ARP and NDP go unanswered. It needs no process: this one may be frozen or killed too.
 */
export function loadFence(directory: string, fenced: Fenced): Promise<void> {
  return loadScript(directory, 'fence', fenceScript(fenced));
}

/** Whether keepalived is sending adverts. */
export function hasHeartbeat(netns: Netns): boolean {
  const request = encode((writer) =>
    writer.message((NFNL_SUBSYS.NFTABLES << 8) | NFT_MSG.GETSETELEM, NLM_F.DUMP, () => {
      writer.word(NFPROTO_NETDEV);
      writer.string(NFTA_OBJECT_TABLE, TABLE);
      writer.string(NFTA_SET_ELEM_LIST.SET, 'heartbeat');
    }),
  );
  const decode = (body: Buffer): unknown[] => decodeElements(netfilterAttributes(body));
  return netns.netfilter.query('read the heartbeat', request, decode, ['ENOENT']).flat().length > 0;
}
