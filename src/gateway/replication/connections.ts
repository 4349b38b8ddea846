import {
  type ConntrackEntry,
  createEntry,
  deleteEntry,
  forEachEntry,
  getEntry,
  type LocalEntry,
  updateEntry,
} from '../../linux/conntrack-entries';
import { type ConntrackEvent, ConntrackEvents } from '../../linux/conntrack-events';
import type { Netns } from '../../linux/netns';
import { hasCode } from '../../model/errors';
import type { Address } from '../../model/net/address';
import { PROTOCOL_NUMBER } from '../../model/net/protocol';
import { type EntrySource, mergeAction, phaseOf } from './merge';
import { inBatches, type Send } from './messages';

/** The kernel sends no event when a packet only renews an entry, so the table is read this often. */
const SWEEP_SECONDS = 10;
/** Copies are renewed once they would outlive their original by less than this. */
const MARGIN_SECONDS = 25;
/** They then get this much more time than it has. */
const EXTRA_SECONDS = 60;
/** The kernel rounds a timeout down. */
const TOLERANCE_SECONDS = 2;
const SEND_AT = 4096;

const nowSeconds = (): number => performance.now() / 1000;

/** Keeps the kernel's translated connections the same on all members. Each sends those whose packets it forwards. */
export class ConnectionReplicator {
  /** The connections that aren't closing, as of the last sweep. */
  openConnections = 0;
  readonly #events = new ConntrackEvents();
  /** By the entry's ID, when the other members' copies expire. */
  readonly #expiries = new Map<number, number>();
  readonly #changed = new Map<number, ConntrackEntry>();
  #expired: ConntrackEntry[] = [];
  #sweepAtSeconds = 0;
  #hasSwept = false;

  constructor(
    private readonly netns: Netns,
    private readonly publish: Send,
  ) {}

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
    return nowSeconds() >= this.#sweepAtSeconds;
  }

  /** Renews the copies of busy connections. Forgets those that came from the own address of none of the `members`. */
  async sweep(members: ReadonlySet<Address>): Promise<void> {
    this.#sweepAtSeconds = nowSeconds() + SWEEP_SECONDS;
    const unseen = new Set(this.#expiries.keys());
    const renewed: ConntrackEntry[] = [];
    let open = 0;
    await forEachEntry(this.netns, (found) => {
      const { id, entry } = found;
      const { protocol, original, reply } = entry;
      unseen.delete(id);
      // Their replies go to a gateway that is gone, or to whoever has its address now.
      if (reply[2] !== original[0] && reply[2] !== original[2] && !members.has(reply[2]))
        return deleteEntry(this.netns, protocol, original);
      if (phaseOf(entry) === 'open') open++;
      // What an earlier container left may be copies.
      if (!this.#hasSwept) return this.#note(found);
      const lead = (this.#expiries.get(id) ?? -Infinity) - nowSeconds() - entry.seconds;
      if (!this.#isInUse(found) || lead >= MARGIN_SECONDS) return;
      const copy = { ...entry, seconds: entry.seconds + EXTRA_SECONDS };
      this.#note({ id, entry: copy });
      // At once, or it could overtake a later change.
      renewed.push(copy);
      if (renewed.length === 1) queueMicrotask(() => this.publish({ changed: renewed.splice(0) }));
    });
    // The dump makes the kernel drop what has expired, and those events need what is known of it.
    this.#takeEvents();
    for (const id of unseen) this.#expiries.delete(id);
    [this.openConnections, this.#hasSwept] = [open, true];
  }

  async sendTable(send: Send): Promise<void> {
    const entries: ConntrackEntry[] = [];
    const flush = (): void => inBatches(entries.splice(0)).forEach((table) => send({ table }));
    await forEachEntry(this.netns, ({ id, entry }) => {
      // As long as the other copies, since all are renewed together.
      const seconds = Math.max(entry.seconds, Math.floor((this.#expiries.get(id) ?? 0) - nowSeconds()));
      if (entries.push({ ...entry, seconds }) === SEND_AT) flush();
    });
    flush();
  }

  /** Gives the errors of those that the kernel refused. */
  receive(entries: readonly ConntrackEntry[], source: EntrySource): unknown[] {
    const failures = entries.flatMap((entry) => {
      try {
        this.#merge(entry, source);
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

  #merge(entry: ConntrackEntry, source: EntrySource): void {
    const { netns } = this;
    const { protocol, original, reply } = entry;
    const local = getEntry(netns, protocol, original);
    const absent = source === 'expired' ? 'keep' : 'create';
    const action = local ? mergeAction(local.entry, this.#isInUse(local), entry, source) : absent;
    if (action === 'update')
      updateEntry(netns, { ...entry, status: entry.status | (local?.entry.status ?? 0) });
    if (action === 'delete' || action === 'replace') deleteEntry(netns, protocol, original);
    if (action !== 'create' && action !== 'replace') return;
    try {
      createEntry(netns, entry);
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
      if (source === 'table') return;
      // The copy of an earlier connection still has its source port, or a packet came in between.
      for (const tuple of [original, reply]) deleteEntry(netns, protocol, tuple);
      createEntry(netns, entry);
    }
  }

  #takeEvents(): void {
    const { hasLost } = this.#events.take((event) => this.#follow(event));
    if (hasLost) this.#sweepAtSeconds = Math.min(this.#sweepAtSeconds, nowSeconds() + 1);
  }

  #follow(event: ConntrackEvent): void {
    const { id, entry, isGone, wasRequested } = event;
    if (!isGone) {
      this.#note(event);
      if (!wasRequested) this.#changed.set(id, entry);
      return;
    }
    // As after a reset that wasn't exact, or retransmissions that nobody answered.
    const isEarly = (this.#expiries.get(id) ?? 0) - nowSeconds() > 3 * EXTRA_SECONDS;
    if (isEarly && !wasRequested && entry.protocol === PROTOCOL_NUMBER.TCP) this.#expired.push(entry);
    this.#expiries.delete(id);
  }

  #note({ id, entry }: LocalEntry): void {
    this.#expiries.set(id, nowSeconds() + entry.seconds);
  }

  #isInUse({ id, entry }: LocalEntry): boolean {
    return Math.abs((this.#expiries.get(id) ?? -Infinity) - nowSeconds() - entry.seconds) > TOLERANCE_SECONDS;
  }
}
