/** When to probe a backend that some pod's kernel gave up on, and what to make of its silence. It does no I/O. */
import type { Address } from '../../model/net/address';
import type { ProbeSource, ProbeSources } from './probe-sources';

/** With 5% loss each way, twelve probes in a row go unanswered once in 10¹² times. */
const ROUNDS_TO_CONFIRM = 6;
const PROBES_PER_ROUND = 2;
const ROUNDS_BETWEEN_RETRIES = 6;
/** Each is a broadcast. */
const MAX_PROBES_PER_ROUND = 128;
/** So that a tenant who lists unused addresses as backends can't use up those probes. */
const MAX_SUSPECTS_PER_NAMESPACE = 256;

export interface NetworkAddress {
  readonly network: string;
  readonly address: Address;
}

interface Suspect extends NetworkAddress {
  /** The namespace of a Service that has it. */
  readonly owner: string;
  turn: number;
  silentRounds: number;
  probedInRound: number;
  isUnreachable: boolean;
}

export interface Probing<Source extends ProbeSource> {
  /** Absent if it is no backend, or the node's pods can't judge it. */
  sourcesFor(backend: NetworkAddress): ProbeSources<Source> | undefined;
  /** Says whether an answer would be heard. */
  ask(source: Source, backend: NetworkAddress): boolean;
}

/** Time is counted in rounds, each of which begins with the last one's answers. So an agent that stalls misses none. */
export class Suspects {
  /** Those that have waited longest for a probe come first. */
  readonly #all = new Map<string, Suspect>();
  readonly #countByOwner = new Map<string, number>();

  constructor(private readonly onChange: (backend: NetworkAddress, isUnreachable: boolean) => void) {}

  get isEmpty(): boolean {
    return this.#all.size === 0;
  }

  has(backend: NetworkAddress): boolean {
    return this.#all.has(keyOf(backend));
  }

  /** `owners` are the namespaces whose Services have the backend. Nothing happens unless one of them has room. */
  add(backend: NetworkAddress, owners: readonly string[], firstTurn: number): void {
    const owner = owners.find((each) => (this.#countByOwner.get(each) ?? 0) < MAX_SUSPECTS_PER_NAMESPACE);
    if (owner === undefined) return;
    const state = { turn: firstTurn, silentRounds: 0, probedInRound: 0, isUnreachable: false };
    this.#all.set(keyOf(backend), { ...backend, owner, ...state });
    this.#count(owner, 1);
  }

  /** One answer to any pod is enough. */
  clear(backend: NetworkAddress): void {
    const suspect = this.#all.get(keyOf(backend));
    if (suspect === undefined) return;
    this.#all.delete(keyOf(backend));
    this.#count(suspect.owner, -1);
    if (suspect.isUnreachable) this.onChange(backend, false);
  }

  probe<Source extends ProbeSource>(round: number, probing: Probing<Source>): void {
    let budget = MAX_PROBES_PER_ROUND;
    for (const suspect of [...this.#all.values()]) {
      const sources = probing.sourcesFor(suspect);
      if (sources === undefined) {
        this.clear(suspect);
        continue;
      }
      if (!suspect.isUnreachable && suspect.silentRounds >= ROUNDS_TO_CONFIRM) {
        suspect.isUnreachable = true;
        this.onChange(suspect, true);
      }
      const asking = budget > 0 ? dueFor(suspect, sources, round) : [];
      if (asking.length === 0) continue;
      budget -= asking.length;
      suspect.silentRounds++;
      suspect.probedInRound = round;
      this.#all.delete(keyOf(suspect));
      this.#all.set(keyOf(suspect), suspect);
      if (!asking.every((source) => probing.ask(source, suspect))) this.clear(suspect);
    }
  }

  #count(owner: string, change: number): void {
    const count = (this.#countByOwner.get(owner) ?? 0) + change;
    if (count > 0) this.#countByOwner.set(owner, count);
    else this.#countByOwner.delete(owner);
  }
}

function dueFor<Source extends ProbeSource>(
  suspect: Suspect,
  sources: ProbeSources<Source>,
  round: number,
): Source[] {
  const { isUnreachable, probedInRound } = suspect;
  // A new pod had no say so far. Its first container has yet to start.
  const newcomers = probedInRound > 0 ? sources.newerThan(probedInRound) : [];
  // Every namespace has its turn before the backend counts as unreachable.
  const count = isUnreachable
    ? Number(round - probedInRound >= ROUNDS_BETWEEN_RETRIES)
    : Math.max(PROBES_PER_ROUND, Math.ceil(sources.namespaces / ROUNDS_TO_CONFIRM));
  const inTurn = Array.from({ length: count }, () => sources.inTurn(suspect.turn++));
  const proven = isUnreachable ? undefined : sources.lastToHear;
  return [...newcomers, ...inTurn, proven].filter((source) => source !== undefined);
}

function keyOf({ network, address }: NetworkAddress): string {
  return `${network} ${address}`;
}
