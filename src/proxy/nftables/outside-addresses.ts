/** A pod's rules for the addresses of its network's load balancers. */
import { inState, PRIORITY } from './matches';
import { ip, isIn, verdict } from './netlink/expressions';
import type { NftChain } from './netlink/objects';
import { type PlanKey, portOperands, setName } from './set-keys';

/**
 * Keeps the pod's packets for those addresses on the network, also while their routes are gone. Not in postrouting,
 * which under br_netfilter also sees the frames that the pod bridges for a guest.
 */
export function outsideChain(planKey: PlanKey): NftChain {
  const isOutside = isIn([ip(planKey.family, 'daddr')], setName('outside', planKey));
  return {
    name: `check-outside-${planKey.slot}`,
    base: { type: 'filter', hook: 'output', priority: PRIORITY.afterFilter },
    rules: [{ expressions: [isOutside, verdict({ code: 'goto', chain: `check-link-${planKey.slot}` })] }],
  };
}

export function refusalChain(planKey: PlanKey): NftChain {
  const isRefused = isIn(portOperands(planKey.family), setName('refused', planKey));
  return {
    name: `filter-output-outside-${planKey.slot}`,
    base: { type: 'filter', hook: 'output', priority: PRIORITY.filter },
    rules: [{ expressions: [inState('new'), isRefused, verdict({ code: 'goto', chain: 'refuse' })] }],
  };
}
