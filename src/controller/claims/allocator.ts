import { isApiError } from '../../kube/api-error';
import { inParallel, runTogether } from '../../kube/loops';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { parseAddresses, parsePrefixes, type Prefix, prefixContains } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { StatusWriter } from '../status-writer';
import type { BalancerPlan } from './balancer-plan';
import type { BalancerContext } from '../caches/balancer-caches';
import { writeRefused } from '../problems';
import { followIsolation } from './isolation';
import { plan, type AllocatorPlan } from './plan';
import { StatusReporter } from './status-reporter';
import type { AllocatorInput } from './allocator-input';
import type { Problem } from '../../model/problem';

const ROUND = 'round';
const WRITES_AT_ONCE = 16;

type Write = () => Promise<void>;

/**
 * Decides about all addresses, bandwidth and ports at once, since any request may compete with any other. Changes
 * that come during a round are all taken up by the next.
 */
export class Allocator {
  readonly #queue: WorkQueue;
  readonly #exposed;
  readonly #balancers;
  readonly #claims;
  readonly #pools;
  readonly #classes;
  readonly #isolationCheck;
  #writeRefusal?: Problem;

  constructor(
    private readonly context: BalancerContext,
    private readonly onPlan: (plan: AllocatorPlan) => void,
  ) {
    const { client, caches, balancing } = context;
    const { pools, classes, balancers, claims, allocations, serviceCIDRs, gateways, gatewayStatuses } =
      balancing;
    this.#queue = new WorkQueue(context, { name: 'allocation', concurrency: 1 });
    this.#exposed = caches.services.index(({ exposure }) => (exposure ? [ROUND] : []));
    this.#balancers = new StatusWriter(client, Resources.balancers, balancers);
    this.#claims = new StatusReporter(context, Resources.claims, claims);
    this.#pools = new StatusReporter(context, Resources.pools, pools);
    this.#classes = new StatusReporter(context, Resources.classes, classes);

    const mark = (): void => this.#queue.add(ROUND);
    const markIfUsed = (): void => {
      if (pools.size + classes.size + claims.size + this.#exposed.get(ROUND).size > 0) mark();
    };
    for (const store of [pools, classes, balancers, claims, gateways]) store.onChange(mark);
    for (const source of [serviceCIDRs, caches.attachments, caches.namespaces]) source.onChange(markIfUsed);
    caches.onNetworksChange(markIfUsed);
    this.#isolationCheck = followIsolation(caches, markIfUsed);
    gatewayStatuses.onChange(mark);
    caches.podAddresses.onChange((before, after) => {
      const address = before && after ? undefined : (before ?? after)?.address;
      const covers = (prefix: Prefix): boolean => address !== undefined && prefixContains(prefix, address);
      if (pools.values().some(({ spec }) => parsePrefixes(spec.cidrs).some(covers))) mark();
    });
    allocations.onChange((before, after) => (before?.ours === true || after?.ours ? mark() : markIfUsed()));
    caches.services.onChange((before, after) => {
      if (before?.exposure ?? after?.exposure) mark();
    });
  }

  run(signal: AbortSignal): Promise<void> {
    this.#queue.add(ROUND);
    return runTogether(signal, [
      (term) => this.#queue.run(() => this.#round(term), term),
      ...[this.#claims, this.#pools, this.#classes].map((reporter) => reporter.run.bind(reporter)),
    ]);
  }

  /** One write that fails holds up no other. */
  async #round(signal: AbortSignal): Promise<void> {
    const decided = plan(this.#readInput(), this.#writeRefusal);
    this.onPlan(decided);
    const reports = [
      ...this.#pools.writes(decided.pools, signal),
      ...this.#classes.writes(decided.classes, signal),
      ...this.#claims.writes(decided.claims, signal),
    ];
    const errors = await inParallel(this.#writesFor(decided, signal), WRITES_AT_ONCE);
    this.#writeRefusal = errors.flatMap((error) => writeRefused(error) ?? [])[0];
    errors.push(...(await inParallel(reports, WRITES_AT_ONCE)));
    if (errors.length > 0) throw errors.find((error) => !isApiError(error, 409)) ?? errors[0];
  }

  #writesFor({ allocate, release, provision, balancers }: AllocatorPlan, signal: AbortSignal): Write[] {
    const { client, balancing, log } = this.context;
    return [
      ...balancers.map((each) => () => this.#keepBalancer(each, signal)),
      ...provision.map((draft) => async () => {
        balancing.balancers.wrote(await client.create(Resources.balancers, draft, signal));
        log.info({ balancer: draft.metadata.name }, 'provisioned a load balancer');
      }),
      ...allocate.map((draft) => async () => {
        balancing.allocations.wrote(await client.create(Resources.ipAddresses, draft, signal));
        log.info({ address: draft.metadata.name, owner: draft.spec?.parentRef }, 'gave an address');
      }),
      ...release.map((each) => async () => {
        await client.delete(Resources.ipAddresses, each, signal);
        await balancing.allocations.reread(each, signal);
        log.info({ address: each.name }, 'released an address');
      }),
    ];
  }

  async #keepBalancer({ balancer, update, reclaimAtMs }: BalancerPlan, signal: AbortSignal): Promise<void> {
    const { client, balancing, log } = this.context;
    const waitMs = (reclaimAtMs ?? Infinity) - Date.now();
    if (waitMs > 0) {
      if (waitMs < Infinity) this.#queue.addAfter(ROUND, waitMs);
      return this.#balancers.update(balancer, update, signal);
    }
    await client.delete(Resources.balancers, balancer, signal);
    await balancing.balancers.reread(balancer, signal);
    log.info({ balancer: balancer.name }, 'reclaimed an idle load balancer');
  }

  #readInput(): AllocatorInput {
    const { caches, balancing } = this.context;
    const { pools, classes, balancers, claims, allocations, serviceCIDRs } = balancing;
    return {
      nowMs: Date.now(),
      networks: caches.networks,
      isolationProblem: this.#isolationCheck(),
      namespaces: caches.namespaces,
      attachments: new Map(
        caches.attachments.entries().map(([key, value]) => [key as AttachmentName, value]),
      ),
      serviceCIDRs: serviceCIDRs.values(),
      pools: pools.values(),
      classes: new Map(classes.entries()),
      balancers: balancers.values(),
      claims: new Map(claims.entries()),
      services: [...this.#exposed.get(ROUND)],
      allocations: allocations.absent ? undefined : allocations.values(),
      podAddresses: pools.size > 0 ? caches.podAddresses.values() : [],
      answered: new Set(parseAddresses(this.#answered())),
    };
  }

  /** A pod that was deleted from a silent node is given up for dead, or it would keep addresses for ever. */
  #answered(): string[] {
    const { gateways, gatewayStatuses } = this.context.balancing;
    return gateways.values().flatMap((pod) => {
      const status = gatewayStatuses.statusOf(pod);
      if (!status || pod.finished) return [];
      const leftMs = pod.terminating ? status.silentAtMs - performance.now() : Infinity;
      if (leftMs > 0 && pod.terminating) this.#queue.addAfter(ROUND, Math.ceil(leftMs));
      return leftMs > 0 ? Object.keys(status.answers) : [];
    });
  }
}
