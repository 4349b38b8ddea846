import { hasDeadLink, isHealthy, isStaying, type ObservedGateway } from './members';

/** A new pod gets a new link, which helps unless the node's own link has failed. */
const REPLACEMENTS_PER_NODE = { 'no-carrier': 1, other: 3 };
/** If so many nodes lack a working link, the network is down and more pods won't help. */
const MAX_NODES = 8;

/**
 * Decides which of one balancer's gateways to replace for a dead link. The count of replacements is bounded until
 * a gateway works again. It is kept in memory: a new leader merely tries each node once more.
 */
export class LinkLosses {
  /** By pod UID. */
  #deadSinceMs = new Map<string, number>();
  /** By node. */
  readonly #replacements = new Map<string, number>();

  /** The nodes on which a gateway lost its link, and none has worked since. */
  get nodes(): string[] {
    return [...this.#replacements.keys()];
  }

  observe(gateways: readonly ObservedGateway[], replicas: number, nowMs: number): void {
    const dead = gateways.filter((each) => isStaying(each) && each.pod.deadLink !== undefined);
    this.#deadSinceMs = new Map(dead.map(({ pod }) => [pod.uid, this.#deadSinceMs.get(pod.uid) ?? nowMs]));
    const working = gateways.filter((each) => isHealthy(each) && each.pod.deadLink === undefined);
    for (const { pod } of working) this.#replacements.delete(pod.node ?? '');
    if (working.length >= replicas) this.#replacements.clear();
  }

  /** Since when its link is dead, if it should be replaced for that. */
  replaceableSinceMs(gateway: ObservedGateway): number | undefined {
    const { uid, node = '', deadLink } = gateway.pod;
    const count = this.#replacements.get(node) ?? 0;
    const allowed = REPLACEMENTS_PER_NODE[deadLink === 'no-carrier' ? deadLink : 'other'];
    const isWorthIt = count < allowed && (count > 0 || this.#replacements.size < MAX_NODES);
    return isWorthIt && hasDeadLink(gateway) ? this.#deadSinceMs.get(uid) : undefined;
  }

  replaced({ pod: { node = '' } }: ObservedGateway): void {
    this.#replacements.set(node, (this.#replacements.get(node) ?? 0) + 1);
  }
}
