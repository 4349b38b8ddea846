import { isDeepStrictEqual } from 'node:util';
import { closedBackends } from '../../diagnosis/closed-backends';
import { isApiError } from '../../kube/api-error';
import { runTogether, untilAborted } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { type BalancerContext, servicesOn } from '../caches/balancer-caches';
import { writeRefused } from '../problems';
import type { AllocatorPlan } from '../claims/plan';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { WarningEvents } from '../warning-events';
import { serviceKeyOf } from './own-claim-spec';
import { OwnClaims } from './own-claims';
import { portalsOf, type ServicePortals } from './portals';
import { servicePatch } from './service-patch';
import { answersFor, classWithoutPrefix, localPolicyProblems } from '../../diagnosis/exposure';
import { parseAddresses } from '../../model/net/address';
import type { Problem } from '../../model/problem';

const ALL = 'all';

/** Shows on each Service how it can be reached, and why not. */
export class ExposureReconciler {
  readonly #queue: WorkQueue;
  readonly #warnings: WarningEvents;
  readonly #ownClaims: OwnClaims;
  #plan?: AllocatorPlan;
  #onFirstPlan = (): void => undefined;

  constructor(
    private readonly context: BalancerContext,
    private readonly clusterDomain: string,
  ) {
    const { caches, balancing } = context;
    this.#queue = new WorkQueue(context, { name: 'exposure', concurrency: 4 });
    this.#warnings = new WarningEvents(context, 'exposure-events', Resources.services);
    this.#ownClaims = new OwnClaims(context);

    const mark = (keys: readonly (string | undefined)[]): void => {
      for (const key of keys) if (key !== undefined) this.#queue.add(key);
    };
    // An exposed one waits for the round that its change brings, but one that is gone is in no round.
    caches.services.onChange((_before, after, key) => mark(after?.exposure ? [] : [key]));
    const byLikelyClass = caches.services.index(({ likelyClass }) => (likelyClass ? [likelyClass] : []));
    balancing.classes.onChange((_before, _after, name) => mark([...byLikelyClass.get(name)].map(keyOf)));
    const withOwnSlices = caches.services.index((service) => (forwardsToOwnSlices(service) ? [ALL] : []));
    caches.peerSlices.onChange((before, after) => {
      if (!isDeepStrictEqual(before?.closed, after?.closed)) mark([...withOwnSlices.get(ALL)].map(keyOf));
    });
    caches.slices.onChange((before, after) => {
      for (const slice of [before, after]) {
        const key = slice && keyOf({ namespace: slice.namespace, name: slice.serviceName ?? '' });
        const service = caches.services.get(key ?? '');
        if (slice?.written ? forwardsToOwnSlices(service) : slice?.ours && service?.externalLocal)
          mark([key]);
      }
    });
    caches.onNetworksChange(() => mark(caches.services.keys()));
    balancing.claims.onChange((before, after) =>
      mark([before, after].map((each) => each && serviceKeyOf(each))),
    );
    balancing.balancers.onChange((before, after) => mark([...servicesOn(before), ...servicesOn(after)]));
    balancing.gatewayStatuses.onChange((node) =>
      mark([...balancing.balancersByNode.get(node)].flatMap(servicesOn)),
    );
  }

  /** Takes up a round's decisions. */
  follow(plan: AllocatorPlan): void {
    this.#plan = plan;
    this.#onFirstPlan();
    for (const key of plan.serviceProblems.keys()) this.#queue.add(key);
  }

  async run(signal: AbortSignal): Promise<void> {
    await untilAborted(signal, new Promise<void>((resolve) => (this.#onFirstPlan = resolve)));
    for (const key of this.context.caches.services.keys()) this.#queue.add(key);
    await runTogether(signal, [
      (term) => this.#queue.run((key) => this.#reconcile(key, term), term),
      (term) => this.#warnings.run(term),
    ]);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    if (!this.#plan) return;
    const { space, serviceProblems } = this.#plan;
    const service = this.context.caches.services.get(key);
    const problems = [
      ...((service?.exposure && serviceProblems.get(key)) ?? []),
      ...this.#closedBackends(service),
    ];
    try {
      await this.#ownClaims.keep(key, service, space, signal);
    } catch (error) {
      problems.push(...[writeRefused(error) ?? []].flat());
      throw error;
    } finally {
      this.#warnings.set(
        key,
        service,
        service && [...problems, ...this.#misnamedClass(service), ...this.#localPolicy(service)],
      );
      if (service) await this.#publish(service, problems, signal);
    }
  }

  #closedBackends(service: ServiceInfo | undefined): Problem[] {
    if (!service?.intent.served || !forwardsToOwnSlices(service)) return [];
    const { slicesByService, peerSlices, networks } = this.context.caches;
    const slices = [...slicesByService.get(keyOf(service))].flatMap(({ written }) => written ?? []);
    return closedBackends(slices, {
      namespace: service.namespace,
      attachment: service.intent.attachment,
      peerSlices,
      networkOf: (attachment) => networks.keyOf(attachment),
    });
  }

  #localPolicy(service: ServiceInfo): Problem[] {
    const { attachments, slicesByService } = this.context.caches;
    const { balancersByService } = this.context.balancing;
    const balancers = [...balancersByService.get(keyOf(service))].map(({ status }) => status);
    return localPolicyProblems(service, balancers, attachments, () =>
      [...slicesByService.get(keyOf(service))].flatMap(({ ours }) =>
        parseAddresses(ours?.endpoints.flatMap(([, , address]) => address ?? [])),
      ),
    );
  }

  #misnamedClass({ likelyClass }: ServiceInfo): Problem[] {
    return classWithoutPrefix(likelyClass, (name) => this.context.balancing.classes.get(name) !== undefined);
  }

  /** Through the status, which takes annotations too: so the controller needs no right to change a Service's spec. */
  async #publish(service: ServiceInfo, problems: readonly Problem[], signal: AbortSignal): Promise<void> {
    const { client, caches } = this.context;
    const patch = servicePatch(service, this.#portalsOf(service), problems);
    if (!patch) return;
    try {
      const target = { namespace: service.namespace, name: service.name, subresource: 'status' } as const;
      caches.services.wrote(await client.patch(Resources.services, target, patch, signal));
    } catch (error) {
      if (!isApiError(error, 'NotFound')) throw error;
    }
  }

  #portalsOf(service: ServiceInfo): ServicePortals {
    const { caches, balancing } = this.context;
    const { intent, namespace, uid } = service;
    if (!intent.served || !caches.networks.mayPublish(intent.attachment, namespace))
      return { portals: [], waiting: false };
    const balancers = [...balancing.balancersByService.get(keyOf(service))];
    const shares = balancers
      .flatMap(({ status }) => status.shares ?? [])
      .filter(({ ports }) => ports.some((port) => port.service.uid === uid))
      .sort((a, b) => (a.id < b.id ? -1 : 1));
    const answers = (address: string): boolean =>
      balancers.some((balancer) => {
        const reports = balancing.reportsFor(balancer, address);
        return reports.length > 0 && reports.every((report) => answersFor(report, address, uid));
      });
    return portalsOf(service, shares, answers, {
      network: intent.attachment,
      clusterDomain: this.clusterDomain,
    });
  }
}

function forwardsToOwnSlices(service: ServiceInfo | undefined): boolean {
  return (
    service?.exposure !== undefined && service.intent.served && service.intent.backends.from === 'slices'
  );
}
