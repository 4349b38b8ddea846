import { isApiError } from '../../kube/api-error';
import { inParallel, runTogether } from '../../kube/loops';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { parseAddresses } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { CustomWriter } from '../status-writer';
import type { BalancerPlan } from './balancer-plan';
import type { BalancerContext } from '../caches/balancer-caches';
import { writeRefused } from '../problems';
import { plan, type Plan } from './plan';
import { Verdicts } from './status-reporter';
import type { World } from './allocator-input';
import type { Problem } from '../../model/problem';

const ROUND = 'round';
const WRITES_AT_ONCE = 16;

type Write = () => Promise<void>;

/**
 * Decides about all addresses, bandwidth and ports at once, since any demand may compete with any other. Changes
 * that come during a round are all taken up by the next.
 */
export class Allocator {
  readonly #queue: WorkQueue;
  readonly #exposed;
  readonly #balancers;
  readonly #claims;
  readonly #pools;
  readonly #classes;
  #stalled?: Problem;

  constructor(
    private readonly context: BalancerContext,
    private readonly onPlan: (plan: Plan) => void,
  ) {
    const { client, caches, balancing } = context;
    const { pools, classes, balancers, claims, locks, serviceCIDRs, gateways, agents } = balancing;
    this.#queue = new WorkQueue(context, { name: 'allocation', concurrency: 1 });
    this.#exposed = caches.services.index(({ exposure }) => (exposure ? [ROUND] : []));
    this.#balancers = new CustomWriter(client, Resources.balancers, balancers);
    this.#claims = new Verdicts(context, Resources.claims, claims);
    this.#pools = new Verdicts(context, Resources.pools, pools);
    this.#classes = new Verdicts(context, Resources.classes, classes);

    const mark = (): void => this.#queue.add(ROUND);
    const markIfUsed = (): void => {
      if (pools.size + classes.size + claims.size + this.#exposed.get(ROUND).size > 0) mark();
    };
    for (const store of [pools, classes, balancers, claims, gateways]) store.onChange(mark);
    for (const source of [serviceCIDRs, caches.attachments, caches.namespaces]) source.onChange(markIfUsed);
    caches.onNetworksChange(markIfUsed);
    agents.onChange(mark);
    locks.onChange((before, after) => (before?.ours === true || after?.ours ? mark() : markIfUsed()));
    caches.services.onChange((before, after) => {
      if (before?.exposure ?? after?.exposure) mark();
    });
  }

  run(signal: AbortSignal): Promise<void> {
    this.#queue.add(ROUND);
    return runTogether(signal, [
      (term) => this.#queue.run(() => this.#round(term), term),
      ...[this.#claims, this.#pools, this.#classes].map((verdicts) => verdicts.run.bind(verdicts)),
    ]);
  }

  /** One write that fails holds up no other. */
  async #round(signal: AbortSignal): Promise<void> {
    const decided = plan(this.#world(), this.#stalled);
    this.onPlan(decided);
    const reports = [
      ...this.#pools.writes(decided.pools, signal),
      ...this.#classes.writes(decided.classes, signal),
      ...this.#claims.writes(decided.claims, signal),
    ];
    const errors = await inParallel(this.#allocations(decided, signal), WRITES_AT_ONCE);
    this.#stalled = errors.flatMap((error) => writeRefused(error) ?? [])[0];
    errors.push(...(await inParallel(reports, WRITES_AT_ONCE)));
    if (errors.length > 0) throw errors.find((error) => !isApiError(error, 409)) ?? errors[0];
  }

  #allocations({ lock, release, provision, balancers }: Plan, signal: AbortSignal): Write[] {
    const { client, balancing, log } = this.context;
    return [
      ...balancers.map((each) => () => this.#keepBalancer(each, signal)),
      ...provision.map((draft) => async () => {
        balancing.balancers.wrote(await client.create(Resources.balancers, draft, signal));
        log.info({ balancer: draft.metadata.name }, 'provisioned a load balancer');
      }),
      ...lock.map((draft) => async () => {
        balancing.locks.wrote(await client.create(Resources.ipAddresses, draft, signal));
        log.info({ address: draft.metadata.name, owner: draft.spec?.parentRef }, 'gave an address');
      }),
      ...release.map((each) => async () => {
        await client.delete(Resources.ipAddresses, each, signal);
        await balancing.locks.reread(each, signal);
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

  #world(): World {
    const { caches, balancing } = this.context;
    const { pools, classes, balancers, claims, locks, serviceCIDRs } = balancing;
    return {
      nowMs: Date.now(),
      networks: caches.networks,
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
      locks: locks.absent ? undefined : locks.values(),
      answered: new Set(parseAddresses(this.#answered())),
    };
  }

  /** A pod that was deleted from a silent node is given up for dead, or it would keep addresses for ever. */
  #answered(): string[] {
    const { gateways, agents } = this.context.balancing;
    return gateways.values().flatMap((pod) => {
      const sighting = agents.sightingOf(pod);
      if (!sighting || pod.finished) return [];
      const leftMs = pod.terminating ? sighting.silentAtMs - performance.now() : Infinity;
      if (leftMs > 0 && pod.terminating) this.#queue.addAfter(ROUND, Math.ceil(leftMs));
      return leftMs > 0 ? Object.keys(sighting.answers) : [];
    });
  }
}
