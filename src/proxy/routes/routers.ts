/**
 * IPAM may name a router that doesn't exist: host-local does so for every subnet. Replies to clients in another
 * subnet of the link would then be lost, so a gateway uses a router only once it has answered.
 */
import type { Netns } from '../../linux/netns';
import { isNeighbourKnown, probeNeighbour } from '../../linux/rtnetlink/neighbours';
import type { Route } from '../../linux/rtnetlink/routes';
import type { Address } from '../../model/net/address';
import { isOurTable } from '../marks';

/** As long as the kernel itself goes on asking. */
const PATIENCE_MS = 3000;

/** What is known of one gateway's routers. */
export class Routers {
  readonly #answered = new Set<Address>();
  readonly #firstAskedAtMs = new Map<Address, number>();

  /** When the last router that has yet to answer was first asked. Absent if there is none. */
  get waitingSinceMs(): number | undefined {
    return [...this.#firstAskedAtMs.values()].at(-1);
  }

  /** Asks again if it has never answered. One that has stays in use, also through an outage of its own. */
  isUsable(netns: Netns, linkIndex: number, router: Address, routes: readonly Route[]): boolean {
    if (this.#answered.has(router)) return true;
    probeNeighbour(netns, linkIndex, router);
    if (isNeighbourKnown(netns, linkIndex, router)) {
      this.#answered.add(router);
      this.#firstAskedAtMs.delete(router);
      return true;
    }
    const askedAtMs = this.#firstAskedAtMs.get(router) ?? performance.now();
    this.#firstAskedAtMs.set(router, askedAtMs);
    // An agent that has just started must not interrupt what the one before it set up.
    const isInUse = routes.some(({ table, gateway }) => isOurTable(table) && gateway === router);
    return isInUse && performance.now() - askedAtMs < PATIENCE_MS;
  }
}
