import { TCP_CONNTRACK } from '../../linux/conntrack';
import {
  type ConntrackEntry,
  createEntry,
  deleteEntry,
  getEntry,
  type LocalEntry,
  readEntries,
  updateEntry,
} from '../../linux/conntrack-entries';
import { type ConntrackEvent, ConntrackEvents } from '../../linux/conntrack-events';
import type { Netns } from '../../linux/netns';
import { hasCode } from '../../model/errors';
import type { Address } from '../../model/net/address';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';
import { type EntrySource, isDead, mergeAction, phaseOf } from './merge';
import { inBatches, type Send, type Subscriber } from './messages';

/** The kernel sends no event when a packet only renews an entry, so the table is read this often. */
const SWEEP_MS = 10_000;
/** Copies are renewed once they would outlive their original by less than this. */
const MARGIN_MS = 25_000;
/** They then get this much more time than it has. */
const EXTRA_SECONDS = 60;
/** Copies that would outlive their original by more are told of its end. */
const MAX_LEAD_MS = 180_000;
/** The kernel rounds a timeout down. */
const TOLERANCE_MS = 2000;

/** What the kernel doesn't keep of an entry. */
interface History {
  readonly firstSeenMs: number;
  /** No sweep has looked at it since it changed. */
  isNew: boolean;
  /** As of the last look. */
  expiresAtMs: number;
  copiesExpireAtMs: number;
}

/** Keeps the kernel's translated connections the same on all members. Each sends those whose packets it forwards. */
export class ConnectionReplicator {
  readonly #events = new ConntrackEvents();
  /** By the entry's ID. */
  readonly #histories = new Map<number, History>();
  readonly #changed = new Map<number, ConntrackEntry>();
  #expired: ConntrackEntry[] = [];
  /** By their tuples, the TCP connections that have ended while a member that knew them was out of touch. */
  readonly #missed = new Map<string, ConntrackEntry>();
  #outOfTouchSinceMs: number | undefined;
  #sweepAtMs = 0;
  /** As of the last sweep. Absent before the first. */
  #members: ReadonlySet<Address> | undefined;

  constructor(
    private readonly netns: Netns,
    private readonly publish: Send,
  ) {}

  /** `sinceMs` is the latest moment up to which a member that is out of touch has this gateway's state. */
  setOutOfTouch(sinceMs: number | undefined): void {
    this.#outOfTouchSinceMs = sinceMs;
    if (sinceMs === undefined) this.#missed.clear();
  }

  /** Sends each entry that packets have changed, once and as it is now. */
  flush(hasSubscribers: boolean): void {
    this.#takeEvents();
    const changed = (hasSubscribers ? [...this.#changed.values()] : []).flatMap(({ protocol, original }) => {
      const found = getEntry(this.netns, protocol, original);
      if (found) this.#note(found);
      return found?.entry ?? [];
    });
    for (const expired of inBatches(this.#expired)) this.publish({ expired });
    for (const batch of inBatches(changed)) this.publish({ changed: batch });
    this.#changed.clear();
    this.#expired = [];
  }

  get isSweepDue(): boolean {
    return performance.now() >= this.#sweepAtMs;
  }

  /** Renews the copies of busy connections, and deletes dead entries. `members` are the gateways' own addresses. */
  async sweep(members: ReadonlySet<Address>): Promise<void> {
    this.#sweepAtMs = performance.now() + SWEEP_MS;
    const unseen = new Set(this.#histories.keys());
    const hasMemberLeft = [...(this.#members ?? [])].some((each) => !members.has(each));
    const isWanted = (id: number, seconds: number): boolean => {
      unseen.delete(id);
      return hasMemberLeft || this.#histories.get(id)?.isNew !== false || this.#isInUse(id, seconds);
    };
    const renew = (part: readonly LocalEntry[]): void => {
      const changed = part.flatMap((found) => {
        if (!isDead(found.entry, members)) return this.#renewalOf(found) ?? [];
        deleteEntry(this.netns, found.entry.protocol, found.entry.original);
        return [];
      });
      if (changed.length > 0) this.publish({ changed });
    };
    await readEntries(this.netns, renew, isWanted);
    // The dump makes the kernel drop what has expired, and those events need the histories.
    this.#takeEvents();
    for (const id of unseen) this.#histories.delete(id);
    this.#members = members;
  }

  /** Whether any connection isn't closing. */
  async hasOpenConnections(): Promise<boolean> {
    let isOpen = false;
    const look = (part: readonly LocalEntry[]): void => {
      isOpen ||= part.some(({ entry }) => phaseOf(entry) === 'open');
    };
    await readEntries(this.netns, look, () => !isOpen);
    return isOpen;
  }

  async sendTable({ send, drained }: Subscriber): Promise<void> {
    await readEntries(this.netns, (part) => {
      const table = part.map(({ id, entry }) => {
        // As long as the other copies, since all are renewed together.
        const ms = (this.#histories.get(id)?.copiesExpireAtMs ?? 0) - performance.now();
        return { ...entry, seconds: Math.max(entry.seconds, Math.floor(ms / 1000)) };
      });
      send({ table });
      return drained();
    });
    this.#takeEvents();
    for (const table of inBatches([...this.#missed.values()])) {
      send({ table });
      await drained();
    }
  }

  /** The sender has had our state up to `sharedUntilMs`. Gives the errors of the entries that the kernel refused. */
  receive(entries: readonly ConntrackEntry[], source: EntrySource, sharedUntilMs: number): unknown[] {
    const failures = entries.flatMap((entry) => {
      try {
        this.#merge(entry, source, sharedUntilMs);
        return [];
      } catch (error) {
        return [error];
      }
    });
    this.#takeEvents();
    return failures;
  }

  close(): void {
    this.#events.close();
  }

  #merge(entry: ConntrackEntry, source: EntrySource, sharedUntilMs: number): void {
    const { netns } = this;
    const local = getEntry(netns, entry.protocol, entry.original);
    if (!local) {
      const hasEnded = entry.seconds === 0 || (source === 'table' && this.#missed.has(tuplesOf(entry)));
      if (source !== 'expired' && !hasEnded) this.#create(entry, source);
      return;
    }
    const wasShared = (this.#histories.get(local.id)?.firstSeenMs ?? 0) <= sharedUntilMs;
    const action = mergeAction(
      local.entry,
      { isInUse: this.#isInUse(local.id, local.entry.seconds), wasShared },
      entry,
      source,
    );
    if (action === 'update') updateEntry(netns, { ...entry, status: entry.status | local.entry.status });
    if (action === 'delete' || action === 'replace') deleteEntry(netns, entry.protocol, entry.original);
    if (action === 'replace') this.#create(entry, source);
  }

  #create(entry: ConntrackEntry, source: EntrySource): void {
    try {
      createEntry(this.netns, entry);
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
      if (source === 'table') return;
      // The copy of an earlier connection still has its source port, or a packet came in between.
      for (const tuple of [entry.original, entry.reply]) deleteEntry(this.netns, entry.protocol, tuple);
      createEntry(this.netns, entry);
    }
  }

  /** What the members must be told of an entry, if anything. */
  #renewalOf(found: LocalEntry): ConntrackEntry | undefined {
    const { id, entry } = found;
    const [before, isInUse] = [this.#histories.get(id)?.copiesExpireAtMs, this.#isInUse(id, entry.seconds)];
    const history = this.#note(found, this.#members ? undefined : 0);
    history.isNew = false;
    // What an earlier container left may be copies. Later an entry is unknown only if its event was lost.
    const leadMs = (before ?? (this.#members ? -Infinity : Infinity)) - history.expiresAtMs;
    if (before !== undefined && leadMs > MAX_LEAD_MS && phaseOf(entry) === 'closing') return entry;
    if (isInUse && leadMs < MARGIN_MS) {
      history.copiesExpireAtMs += EXTRA_SECONDS * 1000;
      return { ...entry, seconds: entry.seconds + EXTRA_SECONDS };
    }
    history.copiesExpireAtMs = before ?? history.copiesExpireAtMs;
    return undefined;
  }

  #takeEvents(): void {
    const { hasLost } = this.#events.take((event) => this.#follow(event));
    if (hasLost) this.#sweepAtMs = Math.min(this.#sweepAtMs, performance.now() + 1000);
  }

  #follow(event: ConntrackEvent): void {
    const { id, entry, isGone, wasRequested } = event;
    if (!isGone) {
      this.#note(event);
      if (!wasRequested) this.#changed.set(id, entry);
      return;
    }
    const history = this.#histories.get(id);
    this.#histories.delete(id);
    if (!history || wasRequested || entry.protocol !== PROTOCOL_NUMBER.TCP) return;
    // As after a reset that wasn't exact, or retransmissions that nobody answered.
    if (history.copiesExpireAtMs - performance.now() > MAX_LEAD_MS) this.#expired.push(entry);
    if (history.firstSeenMs <= (this.#outOfTouchSinceMs ?? -1))
      this.#missed.set(tuplesOf(entry), { ...entry, state: TCP_CONNTRACK.CLOSE, seconds: 0 });
  }

  /** For an entry that the members have, or are about to get, as it is. */
  #note({ id, entry }: LocalEntry, seenAtMs = performance.now()): History {
    const expiresAtMs = performance.now() + entry.seconds * 1000;
    const firstSeenMs = this.#histories.get(id)?.firstSeenMs ?? seenAtMs;
    const history = { firstSeenMs, isNew: true, expiresAtMs, copiesExpireAtMs: expiresAtMs };
    this.#histories.set(id, history);
    return history;
  }

  #isInUse(id: number, seconds: number): boolean {
    const expiresAtMs = performance.now() + seconds * 1000;
    return Math.abs((this.#histories.get(id)?.expiresAtMs ?? -Infinity) - expiresAtMs) > TOLERANCE_MS;
  }
}

function tuplesOf({ original, reply }: ConntrackEntry): string {
  return [original, reply].join();
}
