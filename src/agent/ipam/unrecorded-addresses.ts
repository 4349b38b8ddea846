import { UNFINISHED_PODS } from '../../diagnosis/objects/pod';
import { pause, untilAborted } from '../../kube/loops';
import { keyOf, type Pod } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { ADOPTED_ATTACHMENTS, CONFIG_SETTLE_MS } from '../../model/api/adopted-attachments';
import { Annotation } from '../../model/api/names';
import type { Address } from '../../model/net/address';
import { givesAddress, type PodRange, rangeKeyOf } from '../../model/npwg/ipam-config';
import { parseNetworkStatus } from '../../model/npwg/network-status';
import type { AgentContext } from '../context';
import type { Attachment } from '../view/caches';

/** A controller that runs has answered well within this. */
const CONTROLLER_WAIT_MS = 1000;
const POLL_MS = 20;
/** Listing all pods is the dearest thing that an agent can ask for. */
const MIN_LIST_INTERVAL_MS = 5000;
/** A pod's owner writes its `network-status`, and could list a whole range. */
const MAX_ADDRESSES_PER_POD = 16;

/** Each address's pod, as `namespace/name`. */
export type AddressUsers = ReadonlyMap<Address, string>;

interface Survey {
  /** Those that had the range when it began. */
  readonly attachments: readonly Attachment[];
  readonly users: Promise<AddressUsers>;
  readonly startedAtMs: number;
}

/** Either may have copied the other's address, so neither may ask for it. */
const SEVERAL = 'several pods';
const NOBODY: AddressUsers = new Map();

/**
 * The addresses of a range that running pods have from another IPAM plugin, with no PodAddress yet. There are none
 * once the controller has adopted them. Without its word, the agent reads all pods' `network-status` itself.
 */
export class UnrecordedAddresses {
  readonly #surveys = new Map<string, Survey>();
  readonly #attachmentsByRange;

  constructor(
    private readonly context: AgentContext,
    private readonly stopped: AbortSignal,
  ) {
    const { attachments } = context.caches;
    this.#attachmentsByRange = attachments.index(({ ipam }) => ipam.podRanges.map(rangeKeyOf));
    attachments.onChange((before, after) => {
      for (const range of [before, after].flatMap((each) => each?.ipam.podRanges ?? []))
        this.#surveys.delete(rangeKeyOf(range));
    });
  }

  /** A survey goes on after `deadline`, for the pod's next try. */
  async of(range: PodRange, deadline: AbortSignal): Promise<AddressUsers> {
    const { attachments, users } = this.#surveyOf(range);
    await untilAborted(deadline, users);
    if (deadline.aborted) throw new Error("the running pods' addresses are not yet known");
    return this.#areAdopted(attachments) ? NOBODY : users;
  }

  /** Says that the range looks full. Pods may have gone since the survey. */
  doubt(range: PodRange): void {
    const survey = this.#surveys.get(rangeKeyOf(range));
    if (
      survey &&
      !this.#areAdopted(survey.attachments) &&
      performance.now() - survey.startedAtMs > MIN_LIST_INTERVAL_MS
    )
      this.#surveys.delete(rangeKeyOf(range));
  }

  #surveyOf(range: PodRange): Survey {
    const key = rangeKeyOf(range);
    const known = this.#surveys.get(key);
    if (known) return known;
    const attachments = [...this.#attachmentsByRange.get(key)];
    const survey = { attachments, users: this.#survey(range, attachments), startedAtMs: performance.now() };
    this.#surveys.set(key, survey);
    survey.users.catch(() => this.#surveys.get(key) === survey && this.#surveys.delete(key));
    return survey;
  }

  async #survey(range: PodRange, attachments: readonly Attachment[]): Promise<AddressUsers> {
    const settleMs = attachments.some(({ generation }) => generation > 1) ? CONFIG_SETTLE_MS : 0;
    const untilMs = performance.now() + (attachments.length > 0 ? settleMs + CONTROLLER_WAIT_MS : 0);
    while (!this.#areAdopted(attachments) && performance.now() < untilMs && !this.stopped.aborted)
      await pause(POLL_MS, this.stopped);
    const users = this.#areAdopted(attachments) ? NOBODY : await this.#listUsers(range);
    // A pool that overlaps the range gives no more addresses, but the watch may lag behind its last.
    await this.context.caches.poolAddresses.catchUp(this.stopped);
    return users;
  }

  /** The controller knows no range that is only in a file on the node. */
  #areAdopted(attachments: readonly Attachment[]): boolean {
    const adopted = this.context.caches.adoptedAttachments.get(keyOf(ADOPTED_ATTACHMENTS));
    return (
      attachments.length > 0 &&
      attachments.every(({ uid, generation }) => adopted?.[uid] === String(generation))
    );
  }

  async #listUsers(range: PodRange): Promise<AddressUsers> {
    const { client, caches, log } = this.context;
    const users = new Map<Address, string>();
    const note = ({ metadata }: Pod): void => {
      const status = parseNetworkStatus(
        metadata.annotations?.[Annotation.NetworkStatus],
        metadata.namespace,
        [],
      );
      const addresses = (status.kind === 'current' ? status.entries : []).flatMap(
        ({ attachment, addresses }) => {
          const networkName =
            attachment && (caches.attachments.get(attachment)?.ipam.networkName ?? range.networkName);
          return networkName === range.networkName
            ? addresses.filter((each) => givesAddress(range, each))
            : [];
        },
      );
      for (const address of new Set(addresses.slice(0, MAX_ADDRESSES_PER_POD)))
        users.set(address, users.has(address) ? SEVERAL : keyOf(metadata));
    };
    const options = { fieldSelector: `${UNFINISHED_PODS},spec.nodeName!=`, metadataOnly: true };
    await client.listEach(Resources.pods, options, note, this.stopped);
    log.info({ addresses: users.size }, "read all pods' addresses, as the controller hasn't adopted them");
    return users;
  }
}
