import { EventRecorder } from '../../kube/events';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { BalancerMember } from '../../model/api/balancer';
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import type { Problem } from '../../model/problem';
import type { BalancerContext } from '../caches/balancer-caches';
import type { CachedBalancer } from '../caches/custom-resources';
import type { CachedGateway } from '../caches/gateway-pods';

/** `deleted`: the holder's pod was while it worked, as in a rollout or a drain. `failed`: any other. */
const FAILOVER_CAUSES = ['deleted', 'failed'] as const;
/** For each balancer, while the API server refuses Events. */
const MAX_UNREPORTED = 10;

interface HolderHistory {
  readonly balancerUid: string;
  /** It stays through the moment in which no gateway is active. */
  last?: BalancerMember;
  /** That one's pod, as it was before its deletion began. */
  deleted?: CachedGateway;
  readonly counts: Record<(typeof FAILOVER_CAUSES)[number], number>;
  unreported: Problem[];
}

/**
 * Counts each change of a balancer's holder, and leaves an Event for it. A standby follows the holders too, and has
 * its counts at 0: the node that took a holder with it may have had the leader.
 */
export class FailoverReporter {
  readonly #histories = new Map<string, HolderHistory>();
  readonly #queue: WorkQueue;
  readonly #recorder: EventRecorder;
  #isLeading = false;

  constructor(private readonly context: BalancerContext) {
    this.#queue = new WorkQueue(context, { name: 'failover-events', concurrency: 1 });
    this.#recorder = new EventRecorder(context, 'byway-controller');
    context.balancing.balancers.onChange((_before, after, name) =>
      after ? this.#follow(after) : this.#histories.delete(name),
    );
    context.balancing.gateways.onChange((before, after) => {
      if (before?.terminating !== false || after?.terminating === false) return;
      for (const history of this.#histories.values())
        if (history.last?.uid === before.uid) history.deleted = before;
    });
    context.metrics.sampled(
      'counter',
      'balancer_failovers_total',
      "Times that another gateway took over the balancer's addresses.",
      ['balancer', 'cause'],
      () =>
        [...this.#histories].flatMap(([balancer, { counts }]) =>
          FAILOVER_CAUSES.map((cause) => [{ balancer, cause }, counts[cause]] as const),
        ),
    );
  }

  async run(term: AbortSignal): Promise<void> {
    this.#isLeading = true;
    await this.#queue.run((name) => this.#report(name, term), term);
    this.#isLeading = false;
  }

  #follow({ name, uid, resourceVersion, status: { active, members } }: CachedBalancer): void {
    const known = this.#histories.get(name);
    const history: HolderHistory =
      known?.balancerUid === uid
        ? known
        : { balancerUid: uid, counts: { deleted: 0, failed: 0 }, unreported: [] };
    this.#histories.set(name, history);
    const [from, to] = [history.last, members?.find((member) => member.name === active)];
    history.last = to ?? from;
    if (!from || !to || from.uid === to.uid || !this.#isLeading) return;

    const pod = this.context.balancing.gateways.get(keyOf({ namespace: GATEWAY_NAMESPACE, name: from.name }));
    const deleted = history.deleted?.uid === from.uid ? history.deleted : undefined;
    const failed = pod?.terminating === false ? pod : deleted && !wasWorking(deleted) ? deleted : undefined;
    history.counts[failed ? 'failed' : 'deleted']++;
    const problem = { ...failover(from, to, failed), dedupKey: resourceVersion };
    history.unreported = [...history.unreported, problem].slice(-MAX_UNREPORTED);
    this.#queue.add(name);
  }

  async #report(name: string, signal: AbortSignal): Promise<void> {
    const history = this.#histories.get(name);
    if (!history) return;
    for (const problem of history.unreported) {
      await this.#recorder.warn(Resources.balancers, { name, uid: history.balancerUid }, problem, signal);
      history.unreported = history.unreported.filter((each) => each !== problem);
    }
  }
}

function wasWorking({ ready, finished, deadLink }: CachedGateway): boolean {
  return ready && !finished && !deadLink;
}

/** `failed` is the old holder's pod, unless that was deleted while it worked. */
function failover(from: BalancerMember, to: BalancerMember, failed: CachedGateway | undefined): Problem {
  const describe = ({ name, node = '' }: BalancerMember): string => `${name} on node ${node}`;
  const fate = failed ? (failed.deadLink ? 'lost its link' : 'fell silent') : 'was deleted';
  return {
    reason: 'Failover',
    cause: `Gateway ${describe(to)} took over from ${describe(from)}, which ${fate}`,
    cure: failed
      ? `Check that node and its link, and read "kubectl -n ${GATEWAY_NAMESPACE} logs ${from.name}"`
      : 'After a rollout or a drain there is nothing to do',
  };
}
