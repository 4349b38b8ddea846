/** Which of a node's pods ask for a backend. Pure. */
import { append } from '../../model/groups';
import { type Address, type Family, prefixContains } from '../../model/net/address';
import type { NextHop, Uplink } from '../../proxy/links/uplink';

/** A pod's way into one network, in one family. */
export interface ProbeSource {
  readonly namespace: string;
  readonly family: Family;
  readonly uplink: Uplink;
  /** Its links are Ethernet, and use ARP. */
  readonly canAsk: boolean;
  /** The round in which the pod was first seen. */
  readonly sinceRound: number;
}

/** All of a node's pods on one network, in one family. */
export class ProbeSources<Source extends ProbeSource> {
  readonly #byNamespace: readonly (readonly Source[])[];
  /** Most pods have the same. */
  readonly #routings: readonly (readonly NextHop[])[];
  readonly #canAllAsk: boolean;
  readonly newest: Source | undefined;

  constructor(sources: readonly Source[]) {
    const byNamespace = new Map<string, Source[]>();
    const routings = new Map<string, readonly NextHop[]>();
    for (const source of sources) {
      append(byNamespace, source.namespace, source);
      const { nextHops } = source.uplink;
      routings.set(JSON.stringify(nextHops, ['destination', 'address', 'length', 'gateway']), nextHops);
      if (source.sinceRound >= (this.newest?.sinceRound ?? 0)) this.newest = source;
    }
    this.#byNamespace = [...byNamespace.values()];
    this.#routings = [...routings.values()];
    this.#canAllAsk = sources.length > 0 && sources.every(({ canAsk }) => canAsk);
  }

  /** Whether every pod could ask for the address. The others' silence would say nothing for one that couldn't. */
  canJudge(address: Address): boolean {
    return this.#canAllAsk && this.#routings.every((hops) => subnetOf(hops, address) !== undefined);
  }

  /** Namespaces take turns, and each namespace's pods do. So a tenant gets no more say by running more pods. */
  inTurn(turn: number): Source | undefined {
    const pods = this.#byNamespace[turn % this.#byNamespace.length];
    return pods?.[Math.floor(turn / this.#byNamespace.length) % pods.length];
  }
}

/** The route that the kernel takes to the address, if it is one to a subnet on the link. */
export function subnetOf(hops: readonly NextHop[], address: Address): NextHop | undefined {
  const [best] = hops
    .filter(({ destination }) => prefixContains(destination, address))
    .sort((a, b) => b.destination.length - a.destination.length);
  return best && best.gateway === undefined && best.destination.length > 0 ? best : undefined;
}
