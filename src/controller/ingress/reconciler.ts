import { isDeepStrictEqual } from 'node:util';
import { secretNotFound, secretsOf } from '../../diagnosis/ingress/backends';
import type { IngressInfo } from '../../diagnosis/ingress/objects';
import type { ProxyGroup } from '../../diagnosis/ingress/placement';
import { exposureProblemOf, proxiesNotReady } from '../../diagnosis/ingress/proxies';
import { isApiError } from '../../kube/api-error';
import { runAll } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { listsService } from '../../model/api/gateway-report';
import { INGRESS_PROXY_ROLE } from '../../model/api/names';
import type { Problem } from '../../model/problem';
import type { BalancerContext } from '../caches/balancer-caches';
import { attachmentOf } from '../caches/custom-resources';
import { attachmentNotFound, classNotFound } from '../problems';
import { WarningEvents } from '../warning-events';
import { IngressCaches } from './caches';
import { groupIngresses, type Grouping } from './groups';
import { planProxies, type IngressOptions } from './plan';
import { NamespaceWrites } from './namespace-writes';
import { ProxyObjects } from './proxy-objects';
import { SecretCheck } from './secret-check';

/** One Ingress mustn't make Events by the thousand. */
const MAX_PROBLEMS = 8;

/** One round for a namespace. */
interface IngressRound extends Grouping {
  readonly namespace: string;
  readonly roleUid: string;
  readonly signal: AbortSignal;
  readonly writes: NamespaceWrites;
}

/** Keeps the proxies of each namespace's Ingresses, and says on each Ingress where it answers, or why not. */
export class IngressReconciler {
  readonly #queue: WorkQueue;
  readonly #warnings: WarningEvents;
  readonly #caches: IngressCaches;
  readonly #objects: ProxyObjects;
  readonly #secrets: SecretCheck;
  /** The namespaces with a ready proxy that a gateway has yet to hear of. */
  readonly #awaitingGateways = new Set<string>();

  constructor(
    private readonly context: BalancerContext,
    private readonly options: IngressOptions,
  ) {
    this.#queue = new WorkQueue(context, { name: 'ingresses', concurrency: 4 });
    this.#warnings = new WarningEvents(context, 'ingress-events', Resources.ingresses);
    const mark = (namespace: string): void => this.#queue.add(namespace);
    this.#caches = new IngressCaches(context, mark);
    this.#objects = new ProxyObjects(context, mark);
    this.#secrets = new SecretCheck(context, mark);
    this.#caches.ingresses.onChange((_before, after, key) => {
      if (!after) this.#warnings.set(key, undefined);
    });
    for (const source of [context.balancing.gatewayStatuses, context.balancing.balancers])
      source.onChange(() => this.#awaitingGateways.forEach(mark));
  }

  async run(signal: AbortSignal): Promise<void> {
    const { claims, classes } = this.context.balancing;
    await Promise.all([this.#objects, this.#caches, claims, classes].map((each) => each.catchUp(signal)));
    for (const namespace of [...this.#caches.byNamespace.terms(), ...this.#objects.namespaces()])
      this.#queue.add(namespace);
    const rounds = { run: (term: AbortSignal) => this.#queue.run((key) => this.#reconcile(key, term), term) };
    await runAll([rounds, this.#warnings, this.#secrets], signal);
  }

  async #reconcile(namespace: string, signal: AbortSignal): Promise<void> {
    const { caches, balancing } = this.context;
    this.#awaitingGateways.delete(namespace);
    // Without the role, the chart is turning Ingress on or off.
    const roleUid = this.#caches.roles.get(INGRESS_PROXY_ROLE)?.uid;
    if (roleUid === undefined) return;
    const stored = this.#objects.in(namespace);
    const servedBy = new Map(
      stored.flatMap(({ copyOf, group }) => (copyOf ? [[copyOf, group] as const] : [])),
    );
    const ingresses = [...this.#caches.byNamespace.get(namespace)];
    const grouping = groupIngresses({
      ingresses,
      classes: this.#caches.classes.values(),
      classOfClaim: (name) => balancing.claims.get(keyOf({ namespace, name }))?.spec.className,
      presentGroupOf: (ingress) => {
        const name = servedBy.get(ingress.name) ?? '';
        const balancer = caches.services.get(keyOf({ namespace, name }))?.exposure?.balancer;
        return balancer && { name, balancerClass: balancer.className, claim: balancer.claim };
      },
    });
    const writes = new NamespaceWrites(this.#objects, caches.slicesByService, signal);
    const round: IngressRound = { ...grouping, namespace, roleUid, signal, writes };
    this.#secrets.follow(namespace, [...round.problems.keys()].flatMap(secretsOf));
    for (const members of round.groups.values())
      await this.#keepProxies(round, members.group, members.ingresses);
    for (const members of round.groups.values()) await this.#report(round, members.group, members.ingresses);
    for (const ingress of ingresses) this.#warn(ingress, round.problems.get(ingress));
    // While its copies exist, it is known that the address is ours to take back.
    for (const ingress of ingresses.filter((each) => !round.problems.has(each) && servedBy.has(each.name)))
      if (
        isDeepStrictEqual(ingress.addresses, this.#addressesOf(namespace, servedBy.get(ingress.name) ?? ''))
      )
        await this.#publish(ingress, [], signal);
    await writes.prune(stored);
    if (writes.refusal) throw writes.refusal;
  }

  async #keepProxies(
    round: IngressRound,
    group: ProxyGroup,
    ingresses: readonly IngressInfo[],
  ): Promise<void> {
    const { namespace, roleUid, problems, writes } = round;
    const { caches, balancing } = this.context;
    const ofClass = balancing.classes.get(group.balancerClass);
    const attachment = ofClass && attachmentOf(ofClass);
    // The attachment decides the first family of the proxies' Service, which can't be changed later.
    if (!attachment || !caches.attachments.get(attachment)) {
      const problem = attachment ? attachmentNotFound(attachment) : classNotFound(group.balancerClass);
      writes.leave(group.name);
      for (const ingress of ingresses) problems.get(ingress)?.push(problem);
      return;
    }
    const plan = planProxies({
      ...this.options,
      scope: { namespace, group: group.name, roleUid },
      group,
      attachment,
      ingresses,
      networks: caches.networks,
      globalNamespaces: caches.globalNamespaces,
      pods: [...this.#caches.podsByGroup.get(keyOf({ namespace, name: group.name }))],
      serviceNamed: (name) => this.#caches.services.get(keyOf({ namespace, name })),
      slicesOf: (name) => caches.slicesByService.get(keyOf({ namespace, name })),
      attachments: caches.attachments,
    });
    for (const [ingress, found] of plan.problems) problems.get(ingress)?.push(...found);
    const byName = new Map(ingresses.map((ingress) => [ingress.name, [ingress]]));
    await writes.write(plan.objects, (problem, name) => {
      for (const ingress of byName.get(name ?? '') ?? ingresses) problems.get(ingress)?.push(problem);
    });
  }

  async #report(
    { namespace, problems, signal }: IngressRound,
    { name }: ProxyGroup,
    ingresses: readonly IngressInfo[],
  ): Promise<void> {
    const key = keyOf({ namespace, name });
    const proxies = this.#caches.deployments.get(key);
    const shared = [
      exposureProblemOf(this.context.caches.services.get(key)),
      proxies && proxiesNotReady(proxies),
    ];
    const addresses = this.#addressesOf(namespace, name);
    const answering = proxies?.ready ? addresses.filter((each) => this.#reachesProxies(key, each)) : [];
    if (proxies?.ready && answering.length < addresses.length) this.#awaitingGateways.add(namespace);
    for (const ingress of ingresses) {
      const missing = secretsOf(ingress).filter((secret) => this.#secrets.isMissing(namespace, secret));
      problems.get(ingress)?.push(...shared.flatMap((each) => each ?? []), ...missing.map(secretNotFound));
      // An address is shown once it answers. It then stays while proxies come and go, as DNS records follow it.
      const shown = addresses.filter((each) => answering.includes(each) || ingress.addresses.includes(each));
      await this.#publish(ingress, shown, signal);
    }
  }

  #reachesProxies(serviceKey: string, address: string): boolean {
    const { caches, balancing } = this.context;
    const uid = caches.services.get(serviceKey)?.uid ?? '';
    return ![...balancing.balancersByService.get(serviceKey)]
      .flatMap((balancer) => balancing.reportsFor(balancer, address))
      .some((report) => listsService(report?.withoutBackends, address, uid));
  }

  #warn(ingress: IngressInfo, problems: readonly Problem[] = []): void {
    const distinct = new Map(problems.map((problem) => [problem.cause, problem]));
    this.#warnings.set(keyOf(ingress), ingress, [...distinct.values()].slice(0, MAX_PROBLEMS));
  }

  #addressesOf(namespace: string, name: string): readonly string[] {
    return this.context.caches.services.get(keyOf({ namespace, name }))?.published.ingress ?? [];
  }

  async #publish(ingress: IngressInfo, addresses: readonly string[], signal: AbortSignal): Promise<void> {
    if (isDeepStrictEqual(ingress.addresses, addresses)) return;
    const { namespace, name, resourceVersion } = ingress;
    const patch = {
      metadata: { resourceVersion },
      status: { loadBalancer: { ingress: addresses.map((ip) => ({ ip })) } },
    };
    try {
      const target = { namespace, name, subresource: 'status' } as const;
      this.#caches.ingresses.wrote(
        await this.context.client.patch(Resources.ingresses, target, patch, signal),
      );
    } catch (error) {
      // Whoever changed it has brought another round.
      if (!isApiError(error, 'NotFound', 'Conflict')) throw error;
    }
  }
}
