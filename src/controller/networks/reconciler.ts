import { runTogether } from '../../kube/loops';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { PodInfo } from '../../diagnosis/objects/pod';
import type { ControllerContext } from '../context';
import { StatusWriter } from '../status-writer';
import { WarningEvents } from '../warning-events';
import { conditionsOf, usageOf } from './status';
import { transient } from '../problems';

/** Counts follow pods and Services no faster than this, so that churn costs one count and one write a second. */
const RECOUNT_MS = 1_000;

/** Keeps each PodNetwork's status, and holds up its deletion while it is in use. */
export class NetworksReconciler {
  readonly #context: ControllerContext;
  readonly #queue: WorkQueue;
  readonly #warnings: WarningEvents;
  readonly #writer;

  constructor(context: ControllerContext) {
    this.#context = context;
    this.#queue = new WorkQueue(context, { name: 'networks', concurrency: 2 });
    this.#warnings = new WarningEvents(context, 'network-events', Resources.podNetworks);
    const { client, caches } = context;
    this.#writer = new StatusWriter(client, Resources.podNetworks, caches.podNetworks);
    caches.podNetworks.onChange((_before, _after, name) => this.#queue.add(name));
    caches.onNetworksChange(() => this.#markAll());
    caches.attachments.onChange((_before, _after, key) => this.#recount([key as AttachmentName]));
    caches.services.onChange((before, after) => {
      this.#recount(
        [before?.intent, after?.intent].flatMap((intent) => (intent?.served ? [intent.attachment] : [])),
      );
    });
    caches.pods.onChange((before, after) => {
      const [left, joined] = [attachmentsOf(before), attachmentsOf(after)];
      if (left.join() !== joined.join()) this.#recount([...left, ...joined]);
    });
  }

  run(signal: AbortSignal): Promise<void> {
    this.#markAll();
    return runTogether(signal, [
      (term) => this.#queue.run((name) => this.#reconcile(name, term), term),
      (term) => this.#warnings.run(term),
    ]);
  }

  #markAll(): void {
    for (const name of this.#context.caches.podNetworks.keys()) this.#queue.add(name);
  }

  #recount(attachments: readonly AttachmentName[]): void {
    const claimants = attachments.flatMap((attachment) =>
      this.#context.caches.networks.claimants(attachment),
    );
    for (const { name } of claimants) this.#queue.addAfter(name, RECOUNT_MS);
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<void> {
    const { caches } = this.#context;
    const object = caches.podNetworks.get(name);
    if (!object) {
      this.#warnings.set(name, undefined);
      return;
    }
    const usage = usageOf(object.network, caches);
    this.#warnings.set(name, object, transient(usage.problems));

    const { pods, services } = usage;
    const blocksDeletion = !object.deleting || pods + services > 0;
    await this.#writer.update(
      object,
      { blocksDeletion, status: { pods, services }, conditions: conditionsOf(usage) },
      signal,
    );
  }
}

function attachmentsOf(pod: PodInfo | undefined): AttachmentName[] {
  return pod?.links.map((link) => link.attachment) ?? [];
}
