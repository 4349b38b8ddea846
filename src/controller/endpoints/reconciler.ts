import { isApiError } from '../../kube/api-error';
import { runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { Problem } from '../../model/problem';
import { primaryAddressProblems } from '../../diagnosis/primary-addresses';
import type { ServedIntent } from '../../model/service/intent';
import { trimService, type ServiceInfo } from '../../diagnosis/objects/service';
import type { SliceInfo } from '../../diagnosis/objects/slice';
import { reportedAddressProblems } from '../../diagnosis/reported/problems';
import type { ControllerContext } from '../context';
import { WarningEvents } from '../warning-events';
import { CandidateCache } from './candidate-cache';
import {
  deadLinks,
  leftoverEndpoints,
  missingFamilies,
  networkNotAllowed,
  networkNotFound,
  podProblems,
  slicesRefused,
} from '../../diagnosis/service-problems';
import type { DesiredEndpoint } from '../../diagnosis/desired-endpoints';
import type { ReportedAddresses } from './reported-addresses';
import { SelectorIndex } from './selector-index';
import { planSlices, type OurSlice } from './slice-plan';
import type { SliceWriter } from './slice-writer';
import { markServicesOnChange } from './triggers';
import { eligiblePods } from '../../diagnosis/pod-selection';
import { transient } from '../problems';

/** Publishes each Service's pods at their secondary addresses, and reports its owner's problems. */
export class EndpointsReconciler {
  readonly #context: ControllerContext;
  readonly #writer: SliceWriter;
  readonly #queue: WorkQueue;
  readonly #warnings: WarningEvents;
  readonly #selectors: SelectorIndex;
  readonly #candidates: CandidateCache;
  readonly #reported: ReportedAddresses;

  constructor(context: ControllerContext, writer: SliceWriter, reported: ReportedAddresses) {
    this.#context = context;
    this.#writer = writer;
    this.#queue = new WorkQueue(context, { name: 'endpoints', concurrency: 8 });
    this.#warnings = new WarningEvents(context, 'service-events', Resources.services);
    this.#selectors = new SelectorIndex(context.caches.pods, context.caches.services);
    this.#candidates = new CandidateCache(context.caches);
    this.#reported = reported;
    reported.onChange((pods) => {
      for (const pod of pods)
        for (const service of this.#selectors.servicesOf(pod)) this.#queue.add(keyOf(service));
    });
    markServicesOnChange(context.caches, this.#selectors, (key) => this.#queue.add(key));
  }

  /** Run it only once `reported` has its verdicts. */
  run(signal: AbortSignal): Promise<void> {
    for (const key of this.#context.caches.services.keys()) this.#queue.add(key);
    return runTogether(signal, [
      (term) => this.#queue.run((key) => this.#reconcile(key, term), term),
      (term) => this.#warnings.run(term),
    ]);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const { caches } = this.#context;
    const service = caches.services.get(key);
    const slices = [...caches.slicesByService.get(key)];
    const ours = slices.filter((slice): slice is OurSlice => slice.ours !== undefined);
    if (!service) {
      this.#warnings.set(key, undefined);
      return this.#removeOrphans(ours, signal);
    }

    const { intent } = service;
    const problems = [...intent.problems];
    const desired = intent.served ? this.#desiredState(service, intent, slices) : undefined;
    const isTaken = (name: string): boolean =>
      caches.slices.get(keyOf({ namespace: service.namespace, name })) !== undefined;
    try {
      if (desired?.endpoints)
        await this.#writer.apply(planSlices(service, desired.endpoints, ours, isTaken), signal);
      else await this.#writer.remove(ours, signal);
    } catch (error) {
      if (isApiError(error, 'Forbidden', 'Invalid', 'BadRequest'))
        problems.push(slicesRefused(error.message));
      throw error;
    } finally {
      this.#warnings.set(key, service, [...problems, ...transient(desired?.problems ?? [])]);
    }
  }

  /** Without `endpoints`, the Service is to have no slice of ours. */
  #desiredState(
    service: ServiceInfo,
    { attachment, backends }: ServedIntent,
    slices: readonly SliceInfo[],
  ): { endpoints?: DesiredEndpoint[]; problems: Problem[] } {
    const { networks, attachments } = this.#context.caches;
    if (!networks.mayPublish(attachment, service.namespace))
      return { problems: [networkNotAllowed(service, networks.keyOf(attachment))] };
    // Pods keep their interfaces when the attachment is deleted, so they stay backends.
    const problems = attachments.get(attachment) ? [] : [networkNotFound(attachment)];
    problems.push(...primaryAddressProblems(service, slices), ...leftoverEndpoints(service, slices));
    if (backends.from === 'slices') return { problems };

    const pods = eligiblePods(service, this.#selectors.podsOf(service), () =>
      slices.flatMap((slice) => slice.ours?.endpoints.map(([podUid]) => podUid) ?? []),
    );
    const candidates = this.#candidates.of(service, attachment, this.#reported.backendsAmong(pods));
    const isOnNetwork = (other: AttachmentName): boolean =>
      networks.keyOf(other) === networks.keyOf(attachment);
    if (attachments.get(attachment)) problems.push(...podProblems(attachment, candidates, isOnNetwork));
    problems.push(
      ...missingFamilies(service, attachment, candidates),
      ...deadLinks(service, attachment, candidates),
      ...reportedAddressProblems(service, attachment, candidates),
    );
    return { endpoints: candidates.flatMap((candidate) => candidate.endpoints), problems };
  }

  /** A new leader may hear of the last one's slice before it hears of that slice's Service, so it asks. */
  async #removeOrphans(slices: readonly OurSlice[], signal: AbortSignal): Promise<void> {
    const [slice] = slices;
    if (!slice?.serviceName) return;
    const service = await this.#context.client.get(
      Resources.services,
      { namespace: slice.namespace, name: slice.serviceName },
      signal,
    );
    if (!service || !trimService(service)) await this.#writer.remove(slices, signal);
  }
}
