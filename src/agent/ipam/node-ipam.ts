import type { Histogram } from 'prom-client';
import type { PodAddressInfo } from '../../diagnosis/objects/pod-address';
import { KeyedMutex } from '../../ipam/keyed-mutex';
import { PodAddressClient } from '../../ipam/pod-address-client';
import { pause, runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { WorkQueue } from '../../kube/work-queue';
import { type AddressHolder, guestKeyOf, podKeyOf, reservationKeyOf } from '../../model/api/pod-address';
import { describeError } from '../../model/errors';
import { parseIpamConfig } from '../../model/npwg/ipam-config';
import { printable } from '../../model/problem';
import { addressKeyOf, listAddressKeys } from '../../state/address-records';
import type { AgentContext } from '../context';
import { ALLOCATE_TIMEOUT_MS, type AllocateReply, type AllocateRequest } from '../socket/protocol';
import { AddressPicker } from './address-picker';
import { Allocation, type AllocationTools } from './allocation';
import { FreedHistory } from './freed-history';
import { type Holding, RecordReconciler } from './record-reconciler';
import { Refusal } from './refusal';
import { requesterOf } from './requester';
import { UnrecordedAddresses } from './unrecorded-addresses';

/** What the plugin's own deadline leaves for the answer to reach it. */
const MARGIN_MS = 1000;
const RESCAN_MS = 30_000;
/** After an ADD, the time for the plugin to write its record. */
const AFTER_ADD_MS = 500;
/** A DEL removes the link just after it has told us. */
const RECHECK = { firstMs: 20, maxMs: 2000 };
/** A request to the API server must not keep a pod's next ADD waiting. */
const RECONCILE_MS = 5000;

/** Gives this node's pods their addresses, and releases them. */
export class NodeIpam {
  readonly #queue: WorkQueue;
  readonly #history: FreedHistory;
  readonly #tools: AllocationTools;
  readonly #reconciler: RecordReconciler;
  readonly #byKey;
  readonly #byPod;
  /** Without a reservation, a guest's address is kept for its next launcher while the last one holds it. */
  readonly #byReservation;
  readonly #duration: Histogram<'outcome'>;
  readonly #stop = new AbortController();
  /** A plugin that is killed lets go of the record's lock while its request is still being worked on. */
  readonly #mutex = new KeyedMutex();
  readonly #rechecks = new Map<string, number>();

  constructor(private readonly context: AgentContext) {
    const { caches, client, metrics } = context;
    this.#queue = new WorkQueue(context, {
      name: 'addresses',
      concurrency: 8,
      backoff: { firstMs: 50, maxMs: 5000 },
    });
    this.#history = new FreedHistory(context);
    const addresses = new PodAddressClient(client, caches.podAddresses);
    this.#tools = {
      caches,
      addresses,
      picker: new AddressPicker(caches, this.#history),
      unrecorded: new UnrecordedAddresses(context, this.#stop.signal),
    };
    this.#reconciler = new RecordReconciler(context, addresses);
    const help =
      "Time to give an interface its addresses, or to refuse. It doesn't count those that a pod has again from its record.";
    this.#duration = metrics.histogram('address_allocation_duration_seconds', help, ['outcome']);

    this.#byKey = caches.podAddresses.index((object) => this.#keysOf(object));
    this.#byPod = caches.podAddresses.index((object) => this.#ownHolders(object).map(podKeyOf));
    this.#byReservation = caches.podAddresses.index(({ reservedFor, holders }) =>
      reservedFor ? [reservationKeyOf(reservedFor)] : holders.flatMap((holder) => guestKeyOf(holder) ?? []),
    );
    caches.podAddresses.onChange((before, after) => {
      for (const key of this.#keysOf(after)) this.#queue.addAfter(key, AFTER_ADD_MS);
      for (const key of this.#keysOf(before)) if (!this.#keysOf(after).includes(key)) this.#queue.add(key);
    });
    caches.pods.onChange((before, after, podKey) => {
      if (!before || (before.uid === after?.uid && !after.ending)) return;
      for (const object of this.#byPod.get(podKey)) for (const key of this.#keysOf(object)) this.notice(key);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await runTogether(signal, [
      (running) => this.#queue.run((key) => this.#mutex.run(key, () => this.#reconcile(key)), running),
      (running) => this.#rescan(running),
      (running) => this.#history.run(running),
    ]);
  }

  /** Says that an address record, or its pod, has changed. */
  notice(key: string): void {
    this.#rechecks.delete(key);
    this.#queue.add(key);
  }

  async allocate(request: AllocateRequest): Promise<AllocateReply> {
    const deadline = AbortSignal.timeout(ALLOCATE_TIMEOUT_MS - MARGIN_MS);
    const timer = this.#duration.startTimer();
    const key = addressKeyOf(request.pod?.namespace, request.uid, request.ifname);
    try {
      const allocated = await this.#mutex.run(key, async () => {
        const requester = await requesterOf(this.context, request, deadline);
        const { reservedFor, holder } = requester;
        const keptFor = reservedFor ? reservationKeyOf(reservedFor) : guestKeyOf(holder);
        const cached = {
          held: [...this.#byKey.get(key)],
          reserved: [...this.#byReservation.get(keptFor ?? '')],
        };
        const { ranges } = parseIpamConfig(request.ipam);
        return new Allocation(this.#tools, requester, deadline).run(ranges, request.requested, cached);
      });
      timer({ outcome: 'given' });
      return allocated;
    } catch (error) {
      const refusal = [error, (error as Error).cause].find((each) => each instanceof Refusal);
      const outcome = refusal?.outcome ?? 'try-later';
      timer({ outcome });
      const cure = refusal ? '' : ". The pod starts once Byway's agent can record its address in the API";
      const message = printable(`no address for ${request.ifname}: ${describeError(error)}${cure}`);
      this.context.log.warn({ pod: request.pod && keyOf(request.pod) }, message);
      return { refusal: message, transient: outcome === 'try-later' };
    }
  }

  async #reconcile(key: string): Promise<void> {
    const held = [...this.#byKey.get(key)].flatMap((object): Holding[] =>
      this.#ownHolders(object).flatMap((holder) => (keyOfHolder(holder) === key ? { object, holder } : [])),
    );
    const outcome = await this.#reconciler.reconcile(key, held, AbortSignal.timeout(RECONCILE_MS));
    const delayMs = this.#rechecks.get(key) ?? RECHECK.firstMs;
    this.#rechecks.delete(key);
    if (outcome === 'done') return;
    this.#rechecks.set(key, Math.min(2 * delayMs, RECHECK.maxMs));
    this.#queue.addAfter(key, delayMs);
  }

  /** Finds what no event has told of, such as a record that was lost. */
  async #rescan(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      for (const key of this.#byKey.terms()) this.#queue.add(key);
      try {
        for (const key of listAddressKeys(this.context.layout)) this.#queue.add(key);
      } catch (error) {
        this.context.log.warn({ error: describeError(error) }, "can't list the address records");
      }
      await pause(RESCAN_MS, signal);
    }
    this.#stop.abort();
  }

  #keysOf(object: PodAddressInfo | undefined): string[] {
    return this.#ownHolders(object).map(keyOfHolder);
  }

  #ownHolders(object: PodAddressInfo | undefined): AddressHolder[] {
    return object?.holders.filter(({ node }) => node === this.context.nodeName) ?? [];
  }
}

function keyOfHolder({ namespace, uid, interface: ifname }: AddressHolder): string {
  return addressKeyOf(namespace, uid, ifname);
}
