import { encode } from '../../linux/netlink/writer';
import type { Netns } from '../../linux/netns';
import {
  type BlackholeRule,
  listBlackholeRules,
  writeBlackholeRule,
} from '../../linux/rtnetlink/routing-rules';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';
import { POLICY_PRIORITY } from '../marks';
import type { NetworkPlan } from '../section';
import { compare } from './apply';

/** So that they see only the packets that the gateway's rules haven't marked. */
const PRIORITY = POLICY_PRIORITY + 1;

/**
 * Keeps a gateway silent while it has no netfilter rules, as in the moment when the kernel takes its namespace apart.
 * It would pass replies on untranslated, and reset the connections that another gateway is about to take over.
 */
export function setBlackholes(netns: Netns, plans: readonly NetworkPlan[]): void {
  const wanted = plans.flatMap(({ family, uplink, vips }): BlackholeRule[] => [
    ...uplink.links.map(({ name }) => ({ family, link: name })),
    ...vips.flatMap(({ address }) =>
      [PROTOCOL_NUMBER.TCP, PROTOCOL_NUMBER.SCTP].map((ipProtocol) => ({
        family,
        source: address,
        ipProtocol,
      })),
    ),
  ]);
  const { missing, surplus } = compare(listBlackholeRules(netns, PRIORITY), wanted, (rule) =>
    JSON.stringify(rule),
  );
  const requests = encode((writer) => {
    for (const rule of missing) writeBlackholeRule(writer, 'add', PRIORITY, rule);
    for (const rule of surplus) writeBlackholeRule(writer, 'delete', PRIORITY, rule);
  });
  if (requests.length > 0) netns.route.execute('set blackhole rules', requests);
}
