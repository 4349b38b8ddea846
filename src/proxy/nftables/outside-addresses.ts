/** A pod's rules for the addresses of its network's load balancers. */
import { ip, isIn, verdict } from './netlink/expressions';
import { inState, PRIORITY } from './matches';
import type { Chain } from './netlink/objects';
import { type Place, portOperands, setName } from './set-keys';

/** Keeps packets for those addresses on the network, also while their routes are gone. */
export function outsideChain(place: Place): Chain {
  const isOutside = isIn([ip(place.family, 'daddr')], setName('outside', place));
  return {
    name: `guard-outside-${place.slot}`,
    base: { type: 'filter', hook: 'postrouting', priority: PRIORITY.filter },
    rules: [{ steps: [isOutside, verdict({ code: 'goto', chain: `leave-${place.slot}` })] }],
  };
}

export function refusalChain(place: Place): Chain {
  const isRefused = isIn(portOperands(place.family), setName('refused', place));
  return {
    name: `screen-outside-${place.slot}`,
    base: { type: 'filter', hook: 'output', priority: PRIORITY.filter },
    rules: [{ steps: [inState('new'), isRefused, verdict({ code: 'goto', chain: 'refuse' })] }],
  };
}
