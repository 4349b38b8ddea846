import { isDeepStrictEqual } from 'node:util';
import { runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { missingParents } from '../../diagnosis/attachment-problems';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { AgentLease } from '../caches/agent-leases';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import type { Context } from '../context';
import { type Findings, Warnings } from '../warning-events';

/** Every node reports the same change at about the same time, and each look reads all their reports. */
const GATHER_MS = 200;

/** Reports an attachment on which no pod can start, or none under Multus, there and on each of its Services. */
export class AttachmentsCheck {
  readonly #queue: WorkQueue;
  readonly #onAttachments: Warnings;
  readonly #onServices: Warnings;
  readonly #findings = new Map<string, Omit<Findings, 'object'>>();
  /** When each node's Lease runs out, on our own clock. */
  readonly #silentAtMs = new Map<string, number>();

  constructor(private readonly context: Context) {
    const { attachments, services, agentLeases } = context.caches;
    this.#queue = new WorkQueue(context, { name: 'attachments', concurrency: 1 });
    this.#onAttachments = new Warnings(context, 'attachment-events', Resources.attachments);
    this.#onServices = new Warnings(context, 'attachment-service-events', Resources.services);
    attachments.onChange((_before, _after, key) => this.#queue.add(key));
    services.onChange((_before, after, key) => this.#tell(key, after));

    const byParent = attachments.index(({ parents }) => parents);
    agentLeases.onChange((before, after) => {
      this.#noteRenewal(before, after);
      if (isDeepStrictEqual(before?.missingParents, after?.missingParents)) return;
      // A node's first or last report bears on every link, also those that it has.
      const parents =
        before?.missingParents && after?.missingParents
          ? [...before.missingParents, ...after.missingParents]
          : byParent.terms();
      for (const parent of parents)
        for (const attachment of byParent.get(parent)) this.#queue.addAfter(keyOf(attachment), GATHER_MS);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    this.#findings.clear();
    for (const key of this.context.caches.attachments.keys()) this.#queue.add(key);
    return runTogether(signal, [
      (term) => this.#queue.run((key) => this.#check(key as AttachmentName), term),
      (term) => this.#onAttachments.run(term),
      (term) => this.#onServices.run(term),
    ]);
  }

  #noteRenewal(before: AgentLease | undefined, after: AgentLease | undefined): void {
    if (after) this.#silentAtMs.set(after.node, performance.now() + after.durationMs);
    else if (before) this.#silentAtMs.delete(before.node);
  }

  #check(key: AttachmentName): void {
    const { attachments, servicesByAttachment } = this.context.caches;
    const object = attachments.get(key);
    const findings = {
      problems: [object?.invalid, object?.invalidJson].filter((each) => each !== undefined),
      suspicions: object?.parents.length ? this.#missingParents(key, object.parents) : [],
    };
    this.#onAttachments.set(key, object && { object, ...findings });
    if (isDeepStrictEqual(findings, this.#findings.get(key))) return;
    if (object) this.#findings.set(key, findings);
    else this.#findings.delete(key);
    for (const service of servicesByAttachment.get(key)) this.#tell(keyOf(service), service);
  }

  #missingParents(key: AttachmentName, parents: readonly string[]): Findings['suspicions'] {
    const nowMs = performance.now();
    const leases = this.context.caches.agentLeases.values();
    // An agent that is down hasn't looked for a link that was named since.
    const reports = leases
      .filter(({ node }) => (this.#silentAtMs.get(node) ?? 0) > nowMs)
      .map((lease) => lease.missingParents)
      .filter((missing) => missing !== undefined);
    // The answer may then change when an agent falls silent or is heard again.
    const lacking = leases.filter((lease) => lease.missingParents?.some((each) => parents.includes(each)));
    if (lacking.length > 0) this.#queue.addAfter(key, this.context.graceMs);
    return missingParents(key, parents, reports);
  }

  #tell(key: string, object: ServiceInfo | undefined): void {
    const findings = object?.intent.served ? this.#findings.get(object.intent.attachment) : undefined;
    this.#onServices.set(key, object && findings && { object, ...findings });
  }
}
