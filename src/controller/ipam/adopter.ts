import { KeyedMutex } from '../../ipam/keyed-mutex';
import { inParallel, pause, runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { ADOPTED_ATTACHMENTS, CONFIG_SETTLE_MS } from '../../model/api/adopted-attachments';
import { podAddressName } from '../../model/api/pod-address';
import { reservationOf } from '../../model/api/reservation';
import type { Address } from '../../model/net/address';
import { isDnsSubdomain } from '../../model/net/dns-name';
import type { ScheduledPod } from '../caches/scheduled-pods';
import { type IpamContext, readPod } from './context';
import type { UnrecordedUse, UnrecordedUses } from './unrecorded-uses';

const SURVEY = 'all';
const WRITES_AT_ONCE = 16;

/** Gives a PodAddress to each address in a range of Byway's that a running pod has from another IPAM plugin. */
export class AddressAdopter {
  readonly #addresses: WorkQueue;
  readonly #surveys: WorkQueue;
  readonly #uses: UnrecordedUses;
  /** How many addresses a pod may have depends on how many it has. */
  readonly #podMutex = new KeyedMutex();
  /** The generation of each attachment, by UID, that this term has told the agents of. */
  #adopted: Readonly<Record<string, string>> = {};
  #isLeading = false;

  constructor(
    private readonly context: IpamContext,
    uses: UnrecordedUses,
  ) {
    const { scheduledPods, attachments, podAddresses } = context.caches;
    this.#addresses = new WorkQueue(context, { name: 'adopted-addresses', concurrency: 4 });
    this.#surveys = new WorkQueue(context, { name: 'adopted-attachments', concurrency: 1 });
    this.#uses = uses;
    const mark = (address: Address): void => {
      if (this.#isLeading && this.#uses.attachments.size > 0) this.#addresses.add(address);
    };
    scheduledPods.onChange((_before, after) => after?.addresses.forEach(({ address }) => mark(address)));
    podAddresses.onChange((before, after) => before && !after && mark(before.address));
    attachments.onChange(() => this.#surveys.add(SURVEY));
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#adopted = {};
    this.#isLeading = true;
    this.#surveys.add(SURVEY);
    await runTogether(signal, [
      (term) => this.#addresses.run((address) => this.#adopt(address as Address, false, term), term),
      (term) => this.#surveys.run(() => this.#survey(term), term),
    ]);
    this.#isLeading = false;
  }

  /** Adopts all that pods have now, and then tells the agents that PodAddresses are complete. */
  async #survey(signal: AbortSignal): Promise<void> {
    const { caches, client } = this.context;
    const attachments = [...this.#uses.attachments];
    const changed = attachments.filter(({ uid, generation }) => this.#adopted[uid] !== String(generation));
    if (changed.length === 0) return;
    if (changed.some(({ generation }) => generation > 1)) await pause(CONFIG_SETTLE_MS, signal);
    await caches.catchUpWithPods(signal);
    const tasks = this.#uses.listed().map((address) => () => this.#adopt(address, true, signal));
    const errors = await inParallel(tasks, WRITES_AT_ONCE);
    if (errors.length > 0) throw errors[0];
    const data = Object.fromEntries(attachments.map(({ uid, generation }) => [uid, String(generation)]));
    await client.apply(Resources.configMaps, { metadata: ADOPTED_ATTACHMENTS, data }, signal);
    this.#adopted = data;
  }

  async #adopt(address: Address, isSurvey: boolean, signal: AbortSignal): Promise<void> {
    const uses = this.#uses.of(address);
    // Between surveys, a terminating pod without a PodAddress is one whose agent has just released it.
    const isDue = (pod: ScheduledPod): boolean => isSurvey || uses.length > 1 || !pod.terminating;
    for (const cached of new Set(uses.map(({ pod }) => pod))) {
      await this.#podMutex.run(keyOf(cached), async () => {
        if (!isDue(cached) || this.#uses.ofPod(cached, address).length === 0) return;
        const pod = await readPod(this.context, cached, signal);
        for (const use of pod && isDue(pod) ? this.#uses.ofPod(pod, address) : [])
          await this.#create(
            use,
            uses.some((other) => contests(other, use)),
            signal,
          );
      });
    }
  }

  async #create(use: UnrecordedUse, isContested: boolean, signal: AbortSignal): Promise<void> {
    const { pod, range, address, interface: ifname } = use;
    const { namespace, name, nodeName: node, runtimeUid: uid, instance } = pod;
    const reservation = isContested ? undefined : reservationOf(pod, ifname);
    const contested = isContested || undefined;
    const wanted = {
      networkName: range.networkName,
      address,
      prefixLength: range.subnet.length,
      holder: { node, namespace, pod: name, uid, interface: ifname, instance, adopted: true, contested },
      reservedFor: reservation && isDnsSubdomain(reservation.name) ? reservation : undefined,
    };
    if (await this.context.addresses.create(wanted, signal))
      this.context.log.info({ address: podAddressName(wanted), pod: keyOf(pod) }, 'adopted an address');
  }
}

/** Either of two running pods may have copied the other's address. One that hasn't started yields to one that has. */
function contests(other: UnrecordedUse, { pod, range }: UnrecordedUse): boolean {
  return (
    keyOf(other.pod) !== keyOf(pod) &&
    other.range.networkName === range.networkName &&
    (other.pod.started || !pod.started)
  );
}
