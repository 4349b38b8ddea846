import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Netns } from '../../linux/netns';
import { describeError } from '../../model/errors';
import type { MemberConfig } from '../../model/gateway-protocol';
import type { Address } from '../../model/net/address';
import type { Telemetry } from '../../telemetry/run-with-telemetry';
import { linkAddresses } from '../link';
import { AffinityReplicator } from './affinity';
import { BandwidthDivider } from './bandwidth';
import { ConnectionReplicator } from './connections';
import type { MemberKey } from './keys';
import type { ReplicationMessage, Send, Subscriber } from './messages';
import { Publisher } from './publisher';
import { SILENCE_MS, Subscription } from './subscription';

/** A connection is on the other members this long after its first packet. */
const FLUSH_MS = 20;
const HEARTBEAT_MS = 250;
/** A heartbeat there and one back. */
const UNACKNOWLEDGED_MS = 2 * HEARTBEAT_MS + 100;
const WARNING_MS = 60_000;

/** Shares a gateway's state with the balancer's other members. Each subscribes to every other. */
export class Replication {
  /** What the heartbeats say. */
  isReady = false;
  readonly #publisher: Publisher;
  readonly #connections: ConnectionReplicator;
  readonly #affinity: AffinityReplicator;
  readonly #bandwidth: BandwidthDivider;
  readonly #failures;
  #config: MemberConfig | undefined;
  #subscriptions: Subscription[] = [];
  #sweeping: Promise<void> | undefined;
  #warnedAtMs = -Infinity;
  #leftAtMs = Infinity;

  constructor(
    private readonly netns: Netns,
    private readonly key: MemberKey,
    private readonly telemetry: Telemetry,
  ) {
    const { log, metrics } = telemetry;
    this.#publisher = new Publisher(key, (subscriber) => this.#sendAll(subscriber), log);
    const publish: Send = (message) => this.#publisher.send(message);
    this.#connections = new ConnectionReplicator(netns, publish);
    this.#affinity = new AffinityReplicator(netns, publish);
    this.#bandwidth = new BandwidthDivider(netns);
    this.#failures = metrics.counter(
      'gateway_replication_failures_total',
      "Times that the kernel refused another member's state, or to give its own.",
    );
    metrics.sampled(
      'gauge',
      'gateway_replicas',
      'Other members, by whether their state is here.',
      ['state'],
      () => [
        [{ state: 'synced' }, this.#subscriptions.length - this.unsynced.length],
        [{ state: 'unsynced' }, this.unsynced.length],
      ],
    );
  }

  configure(config: MemberConfig): void {
    const { own, replicas } = (this.#config = config);
    this.#publisher.configure(own, replicas);
    const before = this.#subscriptions;
    this.#subscriptions = replicas.map(
      (replica) =>
        before.find((each) => isDeepStrictEqual(each.replica, replica)) ??
        new Subscription(
          replica,
          this.key,
          (message, from) => this.#receive(message, from),
          this.telemetry.log,
        ),
    );
    for (const each of before) if (!this.#subscriptions.includes(each)) each.close();
    for (const each of this.#subscriptions) each.keepOpen(own);
  }

  /** The members whose state isn't arriving. */
  get unsynced(): Address[] {
    return this.#subscriptions.flatMap(({ heartbeat, replica }) => (heartbeat ? [] : replica.address));
  }

  /** Whether each other member has given all its state since then, or has proved to be out of reach. */
  isCaughtUp(sinceMs: number): boolean {
    return this.#subscriptions.every(({ settledAtMs }) => settledAtMs >= sinceMs);
  }

  /** Whether another member has all that this one had when it began to leave, and can go on without it. */
  get hasSuccessor(): boolean {
    return this.#subscriptions.some(
      ({ heartbeat, acknowledgedMs = 0 }) => heartbeat?.isReady && acknowledgedMs >= this.#leftAtMs,
    );
  }

  /** Tells the others not to count on this gateway. Resolves to whether it has any connection that isn't closing. */
  async leave(): Promise<boolean> {
    this.isReady = false;
    await this.#sweeping;
    await this.#sweep();
    this.#attempt(() => this.#affinity.sync());
    this.#leftAtMs = performance.now();
    return this.#connections.hasOpenConnections().catch(() => true);
  }

  async run(signal: AbortSignal): Promise<void> {
    let beatAtMs = 0;
    while (!signal.aborted) {
      await setTimeout(FLUSH_MS);
      this.#attempt(() => this.#connections.flush(this.#publisher.hasSubscribers));
      if (this.#connections.isSweepDue) void this.#sweep();
      if (this.#affinity.isDue) this.#attempt(() => this.#affinity.sync());
      if (performance.now() < beatAtMs) continue;
      beatAtMs = performance.now() + HEARTBEAT_MS;
      const others = this.#subscriptions.flatMap(({ heartbeat }) => heartbeat ?? []);
      this.#attempt(() => this.#bandwidth.sync(this.#config?.limits ?? [], others));
      this.#connections.setOutOfTouch(this.#outOfTouchSinceMs());
      this.#publisher.send(this.#heartbeat());
    }
    this.#publisher.close();
    for (const each of this.#subscriptions) each.close();
    await this.#sweeping;
    this.#connections.close();
  }

  #heartbeat(): ReplicationMessage {
    const received = Object.fromEntries(
      this.#subscriptions.flatMap(({ replica, heartbeat }) =>
        heartbeat ? [[replica.publicKey, heartbeat.sentAtMs]] : [],
      ),
    );
    const { isReady } = this;
    return {
      heartbeat: { sentAtMs: performance.now(), received, isReady, demands: this.#bandwidth.demands },
    };
  }

  /** It may have had a little more than it had time to acknowledge. */
  #outOfTouchSinceMs(): number | undefined {
    const moments = this.#subscriptions.flatMap(({ acknowledgedMs = Infinity }) =>
      performance.now() - acknowledgedMs > SILENCE_MS ? acknowledgedMs + UNACKNOWLEDGED_MS : [],
    );
    return moments.length > 0 ? Math.max(...moments) : undefined;
  }

  #sweep(): Promise<void> {
    const sweep = async (): Promise<void> => {
      if (!this.#config) return;
      const { sources, replicas } = this.#config;
      const own = linkAddresses(this.netns).map(({ address }) => address);
      await this.#connections.sweep(
        new Set([...own, ...sources, ...replicas.flatMap((each) => each.sources)]),
      );
    };
    return (this.#sweeping ??= sweep()
      .catch((error: unknown) => this.#fail([error]))
      .finally(() => (this.#sweeping = undefined)));
  }

  async #sendAll(subscriber: Subscriber): Promise<void> {
    await this.#connections.sendTable(subscriber);
    this.#affinity.sendAll(subscriber.send);
    subscriber.send({ synced: true, ...this.#heartbeat() });
  }

  #receive(
    { affinity = [], synced, ...message }: ReplicationMessage,
    { acknowledgedMs }: Subscription,
  ): void {
    const sharedUntilMs = acknowledgedMs === undefined ? 0 : acknowledgedMs + UNACKNOWLEDGED_MS;
    for (const source of ['table', 'expired', 'changed'] as const) {
      const entries = message[source];
      if (entries) this.#attempt(() => this.#fail(this.#connections.receive(entries, source, sharedUntilMs)));
    }
    this.#affinity.receive(affinity);
    if (synced) this.#attempt(() => this.#affinity.sync());
  }

  /** A gateway that can't share its state still forwards. */
  #attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#fail([error]);
    }
  }

  #fail(errors: readonly unknown[]): void {
    this.#failures.inc(errors.length);
    if (errors.length === 0 || performance.now() - this.#warnedAtMs < WARNING_MS) return;
    this.#warnedAtMs = performance.now();
    this.telemetry.log.warn(
      { error: describeError(errors[0]) },
      'some state is not shared with the other members',
    );
  }
}
