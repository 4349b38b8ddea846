/** What this node's kernel can filter, by loading a policy where no pod is. */
import { Netns } from '../../linux/netns';
import { describeError, hasCode } from '../../model/errors';
import { hasNftables } from '../../proxy/nftables/netlink/listing';
import { applyPolicy } from '../../proxy/nftables/policy/apply';
import { closedFilter } from '../../proxy/policy/filter';
import type { PolicySupport } from '../../proxy/policy/view';
import type { Logger } from '../../telemetry/log';

export async function findPolicySupport(log: Logger): Promise<PolicySupport> {
  const netns = Netns.create();
  try {
    for (const support of hasNftables(netns) ? (['bridges', 'pods'] as const) : []) {
      const links = [{ index: 2, filters: [closedFilter({ kind: 'ingress' })], addresses: [] }];
      try {
        applyPolicy(netns, undefined, {
          rules: { links, bridges: support === 'bridges' },
          peers: [],
          dependsOn: new Set(),
        });
        return support;
      } catch (error) {
        // Such as a passing lack of memory, for which no pod should go unfiltered.
        if (!hasCode(error, 'ENOENT', 'ENOTSUP', 'EAFNOSUPPORT')) throw error;
        log.info({ support, error: describeError(error) }, 'the kernel lacks a module for policies');
      }
    }
    return 'none';
  } finally {
    await netns.close();
  }
}
