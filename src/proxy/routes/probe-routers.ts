import type { Netns } from '../../linux/netns';
import { isNeighbourKnown, probeNeighbour } from '../../linux/neighbours/cache';
import type { Address } from '../../model/net/address';
import type { NetworkPlan } from '../section';

/** Asks for the routers that a gateway's plans leave unused, and gives those that have answered by now. */
export function probeRouters(netns: Netns, plans: readonly NetworkPlan[]): Address[] {
  return plans.flatMap((plan) => {
    const [router, link] = [silentRouterOf(plan), plan.uplink.links[0]];
    if (router === undefined || link === undefined) return [];
    probeNeighbour(netns, link.index, router);
    return isNeighbourKnown(netns, link.index, router) ? router : [];
  });
}

export function silentRouterOf({ role }: NetworkPlan): Address | undefined {
  return role?.kind === 'gateway' ? role.silentRouter : undefined;
}
