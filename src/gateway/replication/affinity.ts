import type { Netns } from '../../linux/netns';
import { hasCode } from '../../model/errors';
import { FAMILIES, type Family } from '../../model/net/address';
import { TaskCost } from '../../model/task-cost';
import { type AffinityChange, changeAffinity, readAffinity } from '../../proxy/nftables/affinity-entries';
import { hasNftables } from '../../proxy/nftables/netlink/listing';
import { inBatches, type ReplicationMessage, type Send } from './messages';

const PERIOD_MS = 500;
/** A large map is read less often, so that this takes no more of a processor. */
const MAX_LOAD = 0.02;
/** A client that keeps its backend is sent again once its time has grown by this part. */
const RENEWAL = 0.05;
/** A packet can make a change fail. */
const ATTEMPTS = 3;

type Entries = NonNullable<ReplicationMessage['affinity']>;

interface Remembered {
  readonly backend: string;
  readonly expiresAtMs: number;
}

/** Keeps the clients that session affinity remembers the same on all members. The latest connection counts. */
export class AffinityReplicator {
  /** By key, as the members last heard of it. */
  readonly #shared = { IPv4: new Map<string, Remembered>(), IPv6: new Map<string, Remembered>() };
  readonly #received = { IPv4: new Map<string, Remembered>(), IPv6: new Map<string, Remembered>() };
  readonly #families: readonly Family[];
  readonly #cost = new TaskCost();
  #dueAtMs = 0;

  constructor(
    private readonly netns: Netns,
    private readonly publish: Send,
  ) {
    this.#families = hasNftables(netns) ? FAMILIES : [];
  }

  get isDue(): boolean {
    return performance.now() >= this.#dueAtMs;
  }

  /** Writes what was received, and sends what has changed here. */
  sync(): void {
    const beganMs = performance.now();
    for (const family of this.#families) {
      for (let attempt = 0; attempt < ATTEMPTS && this.#received[family].size > 0; attempt++)
        this.#write(family);
      this.#received[family].clear();
      this.#sendChanges(family);
    }
    this.#cost.note(performance.now() - beganMs);
    this.#dueAtMs = beganMs + Math.max(PERIOD_MS, this.#cost.ms / MAX_LOAD);
  }

  sendAll(send: Send): void {
    const all = this.#families.flatMap((family) =>
      [...readAffinity(this.netns, family)].flatMap(([key, [first]]) =>
        first ? { family, key, ...first } : [],
      ),
    );
    for (const affinity of inBatches(all)) send({ affinity });
  }

  receive(entries: Entries): void {
    for (const { family, key, backend, ms } of entries) {
      const expiresAtMs = performance.now() + ms;
      if (
        this.#families.includes(family) &&
        expiresAtMs > (this.#received[family].get(key)?.expiresAtMs ?? 0)
      )
        this.#received[family].set(key, { backend, expiresAtMs });
    }
  }

  #write(family: Family): void {
    const [present, received] = [readAffinity(this.netns, family), this.#received[family]];
    const changes = [...received].flatMap(([key, { backend, expiresAtMs }]): AffinityChange | [] => {
      const [copies = [], ms] = [present.get(key), expiresAtMs - performance.now()];
      const isNews = copies.every((own) => isNewer({ backend, ms }, own));
      if (isNews && ms > 0)
        return { key, copies: copies.length, replacement: { backend, seconds: Math.ceil(ms / 1000) } };
      received.delete(key);
      return [];
    });
    for (const batch of inBatches(changes)) {
      try {
        changeAffinity(this.netns, family, batch);
      } catch (error) {
        // Also where the map is full, or this gateway's rules have no affinity yet.
        if (hasCode(error, 'ENOENT', 'EEXIST', 'EBUSY', 'ENFILE')) continue;
        throw error;
      }
      for (const { key } of batch) {
        const written = received.get(key);
        if (written) this.#shared[family].set(key, { ...written, expiresAtMs: written.expiresAtMs + 1000 });
        received.delete(key);
      }
    }
  }

  #sendChanges(family: Family): void {
    const [present, shared, nowMs] = [
      readAffinity(this.netns, family),
      this.#shared[family],
      performance.now(),
    ];
    for (const key of shared.keys()) if (!present.has(key)) shared.delete(key);
    const changed = [...present].flatMap(([key, [own]]) => {
      const known = shared.get(key);
      if (
        !own ||
        (known?.backend === own.backend && !isNewer(own, { ...known, ms: known.expiresAtMs - nowMs }))
      )
        return [];
      shared.set(key, { backend: own.backend, expiresAtMs: nowMs + own.ms });
      return { family, key, ...own };
    });
    for (const affinity of inBatches(changed)) this.publish({ affinity });
  }
}

function isNewer(one: Pick<Entries[number], 'backend' | 'ms'>, other: typeof one): boolean {
  return one.ms - other.ms > (one.backend === other.backend ? Math.max(one.ms * RENEWAL, PERIOD_MS) : 0);
}
