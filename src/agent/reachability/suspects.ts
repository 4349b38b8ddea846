/** When to probe a backend that some pod's kernel gave up on, and what to make of its silence. It does no I/O. */
import type { NetworkAddress } from '../../state/snapshot-format';
import type { ProbeSource, ProbeSources } from './probe-sources';

/** With 5% loss each way, twelve probes in a row go unanswered once in 10¹² times. */
const ROUNDS_TO_CONFIRM = 6;
const PROBES_PER_ROUND = 2;
const ROUNDS_BETWEEN_RETRIES = 6;
/** Each is a broadcast. The first is enough for all of a full node's pods at once. */
const MAX_PROBES_PER_ROUND = { toConfirm: 384, toRetry: 128 };
/** So that a tenant who lists unused addresses as backends can't use up those probes. */
const MAX_SUSPECTS_PER_NAMESPACE = 256;
/** An agent that has just started may take this long to reach a network's first pod. */
const ROUNDS_TO_FIND_PODS = 200;

interface Suspect extends NetworkAddress {
  /** The namespace of a Service that has it. */
  readonly owner: string;
  turn: number;
  silentRounds: number;
  probedInRound?: number;
  /** Rounds in a row in which a pod couldn't ask. */
  failedRounds: number;
  isUnreachable: boolean;
  /** It is unreachable no more, but waits for the others of its network. */
  hasAnswered: boolean;
}

export interface Probing<Source extends ProbeSource> {
  /** Absent if it is no backend, or the node's pods can't judge it. */
  sourcesFor(backend: NetworkAddress): ProbeSources<Source> | undefined;
  hasPodsFor(backend: NetworkAddress): boolean;
  /** Says whether an answer would be heard. */
  ask(source: Source, backend: NetworkAddress): boolean;
}

/** Time is counted in rounds, each of which begins with the last one's answers. So an agent that stalls misses none. */
export class Suspects {
  /** Those that have waited longest for a probe come first. */
  readonly #all = new Map<string, Suspect>();
  readonly #countByOwner = new Map<string, number>();
  /** By network: the round in which the backends that have answered are used again at the latest. */
  readonly #recoveries = new Map<string, number>();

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
    const counts = { turn: firstTurn, silentRounds: 0, failedRounds: 0 };
    this.#all.set(keyOf(backend), { ...backend, owner, ...counts, isUnreachable: false, hasAnswered: false });
    this.#count(owner, 1);
  }

  /** Takes over a backend that an earlier agent found unreachable. It is asked for as soon as a pod can ask. */
  inherit(backend: NetworkAddress, owners: readonly string[]): void {
    this.add(backend, owners, 0);
    const suspect = this.#all.get(keyOf(backend));
    if (suspect) suspect.isUnreachable = true;
    else this.onChange(backend, false);
  }

  /** One answer to any pod is enough. */
  noteAnswer(backend: NetworkAddress): void {
    const suspect = this.#all.get(keyOf(backend));
    if (suspect?.isUnreachable) suspect.hasAnswered = true;
    else if (suspect) this.#clear(suspect);
  }

  probe<Source extends ProbeSource>(round: number, probing: Probing<Source>): void {
    this.#recover(round);
    const budget = { ...MAX_PROBES_PER_ROUND };
    for (const suspect of [...this.#all.values()].filter(({ hasAnswered }) => !hasAnswered)) {
      const sources = probing.sourcesFor(suspect);
      if (sources === undefined) {
        const isInherited = suspect.isUnreachable && suspect.probedInRound === undefined;
        const awaitsPods = isInherited && round <= ROUNDS_TO_FIND_PODS && !probing.hasPodsFor(suspect);
        if (!awaitsPods) this.#clear(suspect);
        continue;
      }
      if (!suspect.isUnreachable && suspect.silentRounds >= ROUNDS_TO_CONFIRM) {
        suspect.isUnreachable = true;
        this.onChange(suspect, true);
      }
      const purpose =
        suspect.isUnreachable && !this.#recoveries.has(suspect.network) ? 'toRetry' : 'toConfirm';
      const asking = budget[purpose] > 0 ? dueFor(suspect, sources, round, purpose === 'toRetry') : [];
      if (asking.length === 0) continue;
      budget[purpose] -= asking.length;
      this.#all.delete(keyOf(suspect));
      this.#all.set(keyOf(suspect), suspect);
      if (asking.every((source) => probing.ask(source, suspect)))
        Object.assign(suspect, {
          silentRounds: suspect.silentRounds + 1,
          probedInRound: round,
          failedRounds: 0,
        });
      // One such round may be a pod that is just being deleted.
      else if (++suspect.failedRounds >= ROUNDS_TO_CONFIRM) this.#clear(suspect);
    }
  }

  /**
   * After a fault on this node's side all backends are silent, and so all are in the rules. If the first to answer came back
   * alone, it would put the others out. So those are asked again first.
   */
  #recover(round: number): void {
    const unreachable = [...this.#all.values()].filter(({ isUnreachable }) => isUnreachable);
    const withSilent = new Set(
      unreachable.flatMap(({ network, hasAnswered }) => (hasAnswered ? [] : network)),
    );
    const deadlines = new Map(this.#recoveries);
    this.#recoveries.clear();
    for (const suspect of unreachable.filter(({ hasAnswered }) => hasAnswered)) {
      const deadline = deadlines.get(suspect.network) ?? round + ROUNDS_TO_CONFIRM;
      if (round < deadline && withSilent.has(suspect.network))
        this.#recoveries.set(suspect.network, deadline);
      else this.#clear(suspect);
    }
  }

  #clear(suspect: Suspect): void {
    this.#all.delete(keyOf(suspect));
    this.#count(suspect.owner, -1);
    if (suspect.isUnreachable) this.onChange(suspect, false);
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
  isRetry: boolean,
): Source[] {
  const { probedInRound } = suspect;
  // A new pod had no say so far. Its first container has yet to start.
  const newcomers = probedInRound === undefined ? [] : sources.newerThan(probedInRound);
  // Every namespace has its turn before the backend counts as unreachable.
  const count = isRetry
    ? Number(probedInRound === undefined || round - probedInRound >= ROUNDS_BETWEEN_RETRIES)
    : Math.max(PROBES_PER_ROUND, Math.ceil(sources.namespaces / ROUNDS_TO_CONFIRM));
  const inTurn = Array.from({ length: count }, () => sources.inTurn(suspect.turn++));
  const proven = isRetry ? undefined : sources.lastToHear;
  return [...newcomers, ...inTurn, proven].filter((source) => source !== undefined);
}

function keyOf({ network, address }: NetworkAddress): string {
  return `${network} ${address}`;
}
