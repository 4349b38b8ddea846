import { runTogether } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import { attachmentOf, type CachedBalancer, type CachedClass, classOf } from '../caches/custom-resources';
import { StatusWriter } from '../status-writer';
import { WarningEvents } from '../warning-events';
import type { BalancerContext } from '../caches/balancer-caches';
import { attachmentNotFound, classNotFound, writeRefused } from '../problems';
import { hostOf, type CachedGateway } from '../caches/gateway-pods';
import { draftBudget, draftGateway, minAvailableOf, revisionOf, withoutGatewayNames } from './manifests';
import { gatewayPodSpec, type GatewayImage } from './pod-spec';
import {
  balancerStatus,
  gatewayLinkLost,
  NO_ROUTER_ID,
  overcommitted,
  problemsInService,
  staticAddressesExhausted,
  type BalancerHealth,
} from './health';
import { LinkLosses } from './link-losses';
import { holderOf, isHealthy, type ObservedGateway, observeGateways } from './members';
import { freeStaticAddresses, nextStep } from './rollout';
import type { Problem } from '../../model/problem';

/** Keeps each balancer's pods and disruption budget, and says in its status which pods are its gateways. */
export class GatewaysReconciler {
  readonly #queue: WorkQueue;
  readonly #warnings: WarningEvents;
  readonly #writer;
  readonly #podsByBalancer;
  /** By the balancer's name. */
  readonly #linkLosses = new Map<string, LinkLosses>();

  constructor(
    private readonly context: BalancerContext,
    private readonly image: GatewayImage,
  ) {
    const { client, caches, balancing } = context;
    const { balancers, classes, gateways, budgets, gatewayStatuses, balancersByNode } = balancing;
    // One at a time, as balancers draw on the same static addresses.
    this.#queue = new WorkQueue(context, { name: 'gateways', concurrency: 1 });
    this.#warnings = new WarningEvents(context, 'loadbalancer-events', Resources.balancers);
    this.#writer = new StatusWriter(client, Resources.balancers, balancers);
    this.#podsByBalancer = gateways.index((pod) => [pod.balancer]);

    const markAll = (): void => balancers.keys().forEach((name) => this.#queue.add(name));
    const markNode = (node: string): void =>
      balancersByNode.get(node).forEach(({ name }) => this.#queue.add(name));
    balancers.onChange((_before, _after, name) => this.#queue.add(name));
    classes.onChange(markAll);
    caches.attachments.onChange(markAll);
    caches.nodes.onChange((_before, _after, node) => markNode(node));
    gatewayStatuses.onChange(markNode);
    budgets.onChange((before, after) => this.#queue.add((after ?? before)?.name ?? ''));
    gateways.onChange((before, after) => {
      for (const pod of [before, after]) if (pod) this.#queue.add(pod.balancer);
      if (!after && before?.staticAddresses.length) markAll();
    });
  }

  run(signal: AbortSignal): Promise<void> {
    for (const name of this.context.balancing.balancers.keys()) this.#queue.add(name);
    return runTogether(signal, [
      (term) => this.#queue.run((name) => this.#reconcile(name, term), term),
      (term) => this.#warnings.run(term),
    ]);
  }

  /** How many of its gateways hold its addresses, or could take them over. */
  readyGateways(balancer: CachedBalancer): number {
    return this.#gatewaysOf(balancer, performance.now()).filter(isHealthy).length;
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<void> {
    const { balancers, classes } = this.context.balancing;
    const balancer = balancers.get(name);
    const pods = [...this.#podsByBalancer.get(name)];
    for (const pod of pods.filter((each) => each.balancerUid !== balancer?.uid && !each.terminating))
      await this.#delete(pod, 'its balancer is gone', signal);
    if (!balancer) {
      this.#warnings.set(name, undefined);
      this.#linkLosses.delete(name);
      return this.#removeBudget(name, signal);
    }

    const ofClass = classOf(balancer, classes);
    const health = this.#observe(balancer);
    let creationProblem: Problem | undefined;
    try {
      // Without its class nothing says what its pods should be, so they stay as they are.
      creationProblem = ofClass
        ? await this.#keepPods(balancer, ofClass, health, signal)
        : classNotFound(balancer.spec.className);
      if (ofClass) await this.#keepBudget(balancer, ofClass.spec.gateway.replicas, signal);
    } catch (error) {
      const refusal = writeRefused(error);
      // With each try's random name in it the status would change, and so bring the next try at once.
      creationProblem = refusal && { ...refusal, cause: withoutGatewayNames(refusal.cause, balancer) };
      throw error;
    } finally {
      const inService = problemsInService(balancer, health.gateways);
      const problems = [
        creationProblem,
        overcommitted(balancer, ofClass),
        gatewayLinkLost(health.gateways),
        ...inService,
      ];
      this.#warnings.set(name, balancer, problems);
      const latest = balancers.get(name);
      if (latest?.uid === balancer.uid)
        await this.#writer.update(
          latest,
          balancerStatus(latest, ofClass, health, creationProblem ?? inService[0]),
          signal,
        );
    }
  }

  #observe(balancer: CachedBalancer): BalancerHealth {
    const nowMs = performance.now();
    const gateways = this.#gatewaysOf(balancer, nowMs);
    for (const { pod, status, lost } of gateways)
      if (status && !pod.ready && !lost)
        this.#queue.addAfter(balancer.name, Math.ceil(status.silentAtMs - nowMs));
    return { gateways, holder: holderOf(gateways, balancer.status.active) };
  }

  #gatewaysOf({ name, uid, status: { members = [] } }: CachedBalancer, nowMs: number): ObservedGateway[] {
    const { caches, balancing } = this.context;
    const known = {
      statusOf: (pod: CachedGateway) => balancing.gatewayStatuses.statusOf(pod),
      hasNode: (node: string) => caches.nodes.get(node) !== undefined,
    };
    const own = [...this.#podsByBalancer.get(name)].filter((pod) => pod.balancerUid === uid);
    return observeGateways(own, members, known, nowMs);
  }

  /** Resolves to what keeps it from making a pod, if anything does. */
  async #keepPods(
    balancer: CachedBalancer,
    ofClass: CachedClass,
    { gateways, holder }: BalancerHealth,
    signal: AbortSignal,
  ): Promise<Problem | undefined> {
    const { client, caches, balancing, log } = this.context;
    const attachment = caches.attachments.get(ofClass.spec.network);
    if (!attachment) return attachmentNotFound(attachmentOf(ofClass));
    if (balancer.status.routerID === undefined) return balancer.status.network ? NO_ROUTER_ID : undefined;
    const { gateway, bgp } = ofClass.spec;
    const { replicas, addresses: staticAddresses = [] } = gateway;
    const spec = gatewayPodSpec({
      balancer: balancer.name,
      image: this.image,
      gateway,
      bgp,
      resourceName: attachment.resourceName,
    });
    const losses = this.#linkLosses.get(balancer.name) ?? new LinkLosses();
    this.#linkLosses.set(balancer.name, losses);
    losses.observe(gateways, replicas, performance.now());
    if (await this.#deleteForDeadLink(balancer, gateways, losses, signal)) return undefined;
    const inUse = balancing.gateways.values().flatMap((pod) => pod.staticAddresses.flatMap(hostOf));
    const ips = freeStaticAddresses(staticAddresses, inUse);
    const target = {
      replicas,
      revision: revisionOf(spec),
      staticAddresses,
      hasSpareAddress: ips !== undefined,
    };
    const step = nextStep(gateways, holder, target);
    if (step.kind === 'delete') await this.#delete(step.pod, step.why, signal);
    if (step.kind !== 'create') return undefined;

    if (!ips) return staticAddressesExhausted(ofClass);
    const avoidedNodes = [...losses.nodes, ...this.#nodesWithout(attachment.parents)];
    const draft = draftGateway(balancer, spec, { ips, speaksBgp: bgp !== undefined, avoidedNodes });
    try {
      balancing.gateways.wrote(await client.create(Resources.pods, draft, signal));
    } catch (error) {
      // It may have been made all the same, and its addresses mustn't go to another.
      if (!writeRefused(error)) await balancing.gateways.catchUp(signal);
      throw error;
    }
    log.info({ pod: draft.metadata.name }, 'created a gateway pod');
    return undefined;
  }

  /** Resolves to whether it deleted a pod. A link that returns within the grace period costs none. */
  async #deleteForDeadLink(
    { name }: CachedBalancer,
    gateways: readonly ObservedGateway[],
    losses: LinkLosses,
    signal: AbortSignal,
  ): Promise<boolean> {
    for (const gateway of gateways) {
      const sinceMs = losses.replaceableSinceMs(gateway);
      if (sinceMs === undefined) continue;
      const waitMs = sinceMs + this.context.graceMs - performance.now();
      if (waitMs > 0) {
        this.#queue.addAfter(name, Math.ceil(waitMs));
        continue;
      }
      await this.#delete(gateway.pod, 'it has lost its link', signal);
      losses.replaced(gateway);
      return true;
    }
    return false;
  }

  #nodesWithout(parents: readonly string[]): string[] {
    return this.context.caches.agentLeases
      .values()
      .filter(({ missingParents }) => missingParents?.some((link) => parents.includes(link)))
      .map(({ node }) => node);
  }

  async #delete(pod: CachedGateway, why: string, signal: AbortSignal): Promise<void> {
    const { client, balancing, log } = this.context;
    await client.delete(Resources.pods, pod, signal);
    await balancing.gateways.reread(pod, signal);
    log.info({ pod: pod.name, why }, 'deleted a gateway pod');
  }

  async #keepBudget(balancer: CachedBalancer, replicas: number, signal: AbortSignal): Promise<void> {
    const { client, balancing } = this.context;
    const budget = balancing.budgets.get(keyOf({ namespace: GATEWAY_NAMESPACE, name: balancer.name }));
    if (budget?.ownerUid === balancer.uid && budget.minAvailable === minAvailableOf(replicas)) return;
    balancing.budgets.wrote(await client.apply(Resources.budgets, draftBudget(balancer, replicas), signal));
  }

  async #removeBudget(name: string, signal: AbortSignal): Promise<void> {
    const { client, balancing } = this.context;
    const budget = balancing.budgets.get(keyOf({ namespace: GATEWAY_NAMESPACE, name }));
    if (budget?.ownerUid !== undefined) await client.delete(Resources.budgets, budget, signal);
  }
}
