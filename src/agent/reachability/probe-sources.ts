/** Which of a node's pods ask for a backend. Pure. */
import { append } from '../../model/groups';
import type { Address, Family } from '../../model/net/address';
import { longestMatch, type NextHop, type Uplink } from '../../proxy/links/uplink';
import { Memo } from '../../proxy/memo';

/** A pod can give itself any number of routes, and each backend is matched against them. */
const MAX_ROUTES = 256;
const MAX_NEWCOMERS = 8;

/** A pod's way into one network, in one family. */
export interface ProbeSource {
  readonly namespace: string;
  readonly family: Family;
  readonly uplink: Uplink;
  /** Its links are Ethernet, and use ARP. */
  readonly canAsk: boolean;
  /** The round from which it has been a source without a break. */
  readonly sinceRound: number;
  /** The last round in which it heard any answer. */
  readonly heardInRound?: number;
}

const routeTexts = new Memo<readonly NextHop[], string>();
/** For as long as both the suspect and the routes exist. */
const onLink = new Memo<object, WeakMap<readonly NextHop[], boolean>>();

/** All of a node's pods on one network, in one family. */
export class ProbeSources<Source extends ProbeSource> {
  /** Its link is known to have worked. */
  readonly lastToHear: Source | undefined;
  readonly #byNamespace: readonly (readonly Source[])[];
  /** Each namespace's newest, the newest first. */
  readonly #newest: readonly Source[];
  /** Most pods have the same. Empty unless every pod can ask. */
  readonly #routes: readonly (readonly NextHop[])[];

  constructor(sources: readonly Source[]) {
    const byNamespace = new Map<string, Source[]>();
    for (const source of sources.toSorted((a, b) => b.sinceRound - a.sinceRound))
      append(byNamespace, source.namespace, source);
    this.#byNamespace = [...byNamespace.values()];
    this.#newest = this.#byNamespace.slice(0, MAX_NEWCOMERS).flatMap((pods) => pods.slice(0, 1));
    [this.lastToHear] = sources
      .filter(({ heardInRound }) => heardInRound !== undefined)
      .sort((a, b) => (b.heardInRound ?? 0) - (a.heardInRound ?? 0));
    const canAllAsk = sources.every(({ canAsk, uplink }) => canAsk && uplink.nextHops.length <= MAX_ROUTES);
    const routes = canAllAsk ? sources.map(({ uplink }) => uplink.nextHops) : [];
    this.#routes = [...new Map(routes.map((hops) => [textOf(hops), hops])).values()];
  }

  get namespaces(): number {
    return this.#byNamespace.length;
  }

  /** Whether every pod could ask for the address. The others' silence would say nothing for one that couldn't. */
  canJudge(backend: { readonly address: Address }): boolean {
    const known = onLink.get(backend, 0, () => new WeakMap());
    const isOnLink = (hops: readonly NextHop[]): boolean => {
      if (!known.has(hops)) known.set(hops, subnetOf(hops, backend.address) !== undefined);
      return known.get(hops) === true;
    };
    return this.#routes.length > 0 && this.#routes.every(isOnLink);
  }

  /** Namespaces take turns, and each namespace's pods do. So a tenant gets no more say by running more pods. */
  inTurn(turn: number): Source | undefined {
    const pods = this.#byNamespace[turn % this.#byNamespace.length];
    return pods?.[Math.floor(turn / this.#byNamespace.length) % pods.length];
  }

  /** One of each namespace that has got a source after this round. */
  newerThan(round: number): Source[] {
    return this.#newest.filter(({ sinceRound }) => sinceRound > round);
  }
}

/** The route that the kernel takes to the address, if it is one to a subnet on the link. */
export function subnetOf(hops: readonly NextHop[], address: Address): NextHop | undefined {
  const best = longestMatch(hops, address);
  return best && best.gateway === undefined && best.destination.length > 0 ? best : undefined;
}

function textOf(hops: readonly NextHop[]): string {
  return routeTexts.get(hops, 0, () => JSON.stringify(hops, ['destination', 'address', 'length', 'gateway']));
}
