import { isDeepStrictEqual } from 'node:util';
import { runTogether } from '../../kube/loops';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import { formatAddress } from '../../model/net/address';
import type { VrrpState } from '../../model/gateway-protocol';
import type { GatewayReport } from '../../model/api/gateway-report';
import { Annotation, GATEWAY_NAMESPACE } from '../../model/api/names';
import { reopenNetns } from '../../sandbox/netns-presence';
import type { AgentContext } from '../context';
import type { SandboxManager } from '../pods/sandbox-manager';
import type { LeaseWriter } from '../lease';
import type { Sandbox } from '../pods/sandbox';
import { Channel } from './client';
import { gatewayPodOf, type Post } from './gateway-state';

const RECONNECT_MS = 200;
const ROUTER_RETRY_MS = { first: 10, longest: 3000 };
/** The queue's one key that is no container's ID. */
const REPLAN = '';

interface Gateway {
  readonly sandbox: Sandbox;
  channel?: Channel;
}

/** Passes orders to this node's gateways once their rules are in place, and reports how they stand. */
export class GatewayManager {
  readonly #queue: WorkQueue;
  readonly #warnings: WorkQueue;
  readonly #routers: WorkQueue;
  readonly #gateways = new Map<string, Gateway>();
  #returning = new Map<string, unknown>();

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly leaseWriter: LeaseWriter,
  ) {
    this.#queue = new WorkQueue(context, { name: 'gateways', concurrency: 1 });
    this.#warnings = new WorkQueue(context, { name: 'gateway-events', concurrency: 1 });
    this.#routers = new WorkQueue(context, { name: 'routers', concurrency: 1 });
    context.balancers.onChange(() => this.#queue.add(REPLAN));
    sandboxManager.onChange((sandbox, gone) => {
      const key = sandbox.containerId;
      if (sandbox.post && sandbox.records.length > 0 && !gone) {
        if (!this.#gateways.has(key)) this.#gateways.set(key, { sandbox });
        if (sandbox.post.unshaped) this.#warnings.add(key);
        this.#routers.addAfter(key, ROUTER_RETRY_MS.first);
      } else {
        this.#gateways.get(key)?.channel?.close();
        if (!this.#gateways.delete(key)) return;
      }
      this.#queue.add(key);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await runTogether(signal, [
      (running) => this.#queue.run((key) => (key === REPLAN ? this.#replan() : this.#attend(key)), running),
      (running) => this.#warnings.run((key) => this.#warn(key, running), running),
      (running) => this.#routers.run((key) => this.#askRouterAgain(key), running),
    ]);
    for (const { channel } of this.#gateways.values()) channel?.close();
  }

  /** Visits the gateways, and of other pods only those whose return paths change. */
  #replan(): void {
    const before = this.#returning;
    this.#returning = new Map(
      [...this.context.balancers.returning].map(([namespace, balancers]) => [
        namespace,
        [...balancers].map(({ members }) => members),
      ]),
    );
    for (const sandbox of this.sandboxManager.sandboxes()) {
      const namespace = sandbox.records[0]?.pod?.namespace ?? '';
      const isRerouted = !isDeepStrictEqual(before.get(namespace), this.#returning.get(namespace));
      if (isRerouted || gatewayPodOf(sandbox.records)) this.sandboxManager.update(sandbox);
    }
  }

  #askRouterAgain(key: string): void {
    const sandbox = this.#gateways.get(key)?.sandbox;
    const sinceMs = sandbox?.post?.awaitsRouterSinceMs;
    if (sandbox === undefined || sinceMs === undefined) return;
    this.sandboxManager.update(sandbox);
    const { first, longest } = ROUTER_RETRY_MS;
    this.#routers.addAfter(key, Math.min(Math.max((performance.now() - sinceMs) / 2, first), longest));
  }

  async #attend(key: string): Promise<void> {
    const gateway = this.#gateways.get(key);
    if (gateway?.channel?.isClosed) {
      // Its container has yet to start, or is starting again.
      gateway.channel = undefined;
      this.#queue.addAfter(key, RECONNECT_MS);
    } else if (gateway) {
      await this.#instruct(gateway);
    }
    this.#report();
  }

  async #instruct(gateway: Gateway): Promise<void> {
    const { post, records, containerId } = gateway.sandbox;
    const netns = records[0] && !gateway.channel ? reopenNetns(records[0], this.context.hostRoot) : undefined;
    if (netns) gateway.channel = new Channel(netns, () => this.#queue.add(containerId));
    const running = gateway.channel?.state?.orders;
    // One that no balancer lists any more must let go of its addresses.
    const orders = post?.duty ? post.orders : running && { ...running, addresses: [] };
    if (orders) gateway.channel?.order(orders);
    await netns?.close();
  }

  #report(): void {
    const reports = [...this.#gateways.values()].flatMap(
      ({ sandbox, channel }) => reportOf(sandbox.post, channel?.state) ?? [],
    );
    this.leaseWriter.report(Annotation.Gateways, reports.length > 0 ? JSON.stringify(reports) : undefined);
  }

  async #warn(key: string, signal: AbortSignal): Promise<void> {
    const { duty, unshaped } = this.#gateways.get(key)?.sandbox.post ?? {};
    if (duty === undefined || unshaped === undefined) return;
    const { name, uid } = duty.member;
    const problem = {
      reason: 'BandwidthNotEnforced',
      cause: `This gateway forwards its claims' traffic without a limit: ${unshaped}`,
      cure: 'Load the kernel module sch_htb on its node',
    };
    await this.context.events.warn(
      Resources.pods,
      { namespace: GATEWAY_NAMESPACE, name, uid },
      problem,
      signal,
    );
  }
}

function reportOf(post: Post | undefined, { orders, held }: VrrpState = {}): GatewayReport | undefined {
  if (post?.duty === undefined) return undefined;
  const { member, services } = post.duty;
  const answered = held ?? orders?.addresses ?? [];
  return {
    uid: member.uid,
    holder: held !== undefined,
    peers: (orders?.peers ?? []).flatMap((address) => post.peers.get(address) ?? []),
    answers: Object.fromEntries(
      answered.map((address) => [formatAddress(address), services.get(address) ?? []]),
    ),
  };
}
