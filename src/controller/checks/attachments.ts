import { isDeepStrictEqual } from 'node:util';
import { runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { missingParents } from '../../diagnosis/attachment-problems';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { AgentLease } from '../caches/agent-leases';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import type { ControllerContext } from '../context';
import { WarningEvents } from '../warning-events';
import type { Problem } from '../../model/problem';
import { transient } from '../problems';

/** Every node reports the same change at about the same time, and each look reads all their reports. */
const DEBOUNCE_MS = 200;

/** Reports an attachment on which no pod can start, or none under Multus, there and on each of its Services. */
export class AttachmentsCheck {
  readonly #queue: WorkQueue;
  readonly #onAttachments: WarningEvents;
  readonly #onServices: WarningEvents;
  readonly #problems = new Map<string, readonly Problem[]>();
  /** When each node's Lease runs out, on our own clock. */
  readonly #silentAtMs = new Map<string, number>();

  constructor(private readonly context: ControllerContext) {
    const { attachments, services, agentLeases } = context.caches;
    this.#queue = new WorkQueue(context, { name: 'attachments', concurrency: 1 });
    this.#onAttachments = new WarningEvents(context, 'attachment-events', Resources.attachments);
    this.#onServices = new WarningEvents(context, 'attachment-service-events', Resources.services);
    attachments.onChange((_before, _after, key) => this.#queue.add(key));
    services.onChange((_before, after, key) => this.#warnService(key, after));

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
        for (const attachment of byParent.get(parent)) this.#queue.addAfter(keyOf(attachment), DEBOUNCE_MS);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    this.#problems.clear();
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
    const problems = [
      ...[object?.invalid, object?.invalidJson].filter((each) => each !== undefined),
      ...transient(object?.parents.length ? this.#missingParents(key, object.parents) : []),
    ];
    this.#onAttachments.set(key, object, problems);
    const onServices = object?.unsupportedMode ? [...problems, object.unsupportedMode] : problems;
    if (isDeepStrictEqual(onServices, this.#problems.get(key))) return;
    if (object) this.#problems.set(key, onServices);
    else this.#problems.delete(key);
    for (const service of servicesByAttachment.get(key)) this.#warnService(keyOf(service), service);
  }

  #missingParents(key: AttachmentName, parents: readonly string[]): Problem[] {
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

  #warnService(key: string, object: ServiceInfo | undefined): void {
    const problems = object?.intent.served ? this.#problems.get(object.intent.attachment) : undefined;
    this.#onServices.set(key, object, problems);
  }
}
