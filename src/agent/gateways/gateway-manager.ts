import { runTogether } from '../../kube/loops';
import { Resources } from '../../kube/resources';
import { WorkQueue } from '../../kube/work-queue';
import type { GatewayReport, ServicesByAddress } from '../../model/api/gateway-report';
import { Annotation, GATEWAY_NAMESPACE } from '../../model/api/names';
import type { MemberState } from '../../model/gateway-protocol';
import { type Address, formatAddress } from '../../model/net/address';
import { reopenNetns } from '../../sandbox/netns-presence';
import type { AgentContext } from '../context';
import type { LeaseWriter } from '../lease';
import type { Sandbox } from '../pods/sandbox';
import type { SandboxManager } from '../pods/sandbox-manager';
import { GatewayClient } from './client';
import type { GatewayState } from './gateway-state';

const RECONNECT_MS = 200;
const ROUTER_RETRY_MS = { first: 10, longest: 3000 };

interface LocalGateway {
  readonly sandbox: Sandbox;
  client?: GatewayClient;
  awaitsRouterSinceMs?: number;
}

/** Passes the config to this node's gateways once their rules are in place, and reports how they stand. */
export class GatewayManager {
  readonly #queue: WorkQueue;
  readonly #warnings: WorkQueue;
  readonly #routers: WorkQueue;
  readonly #gateways = new Map<string, LocalGateway>();

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
    private readonly leaseWriter: LeaseWriter,
  ) {
    this.#queue = new WorkQueue(context, { name: 'gateways', concurrency: 1 });
    this.#warnings = new WorkQueue(context, { name: 'gateway-events', concurrency: 1 });
    this.#routers = new WorkQueue(context, { name: 'routers', concurrency: 1 });
    sandboxManager.onChange((sandbox, gone) => {
      const key = sandbox.containerId;
      if (sandbox.gateway && sandbox.records.length > 0 && !gone) {
        if (!this.#gateways.has(key)) this.#gateways.set(key, { sandbox });
        if (sandbox.gateway.shapingProblem) this.#warnings.add(key);
        this.#routers.addAfter(key, ROUTER_RETRY_MS.first);
      } else {
        this.#gateways.get(key)?.client?.close();
        if (!this.#gateways.delete(key)) return;
      }
      this.#queue.add(key);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await runTogether(signal, [
      (running) => this.#queue.run((key) => this.#sync(key), running),
      (running) => this.#warnings.run((key) => this.#warn(key, running), running),
      (running) => this.#routers.run((key) => this.#askRouterAgain(key), running),
    ]);
    for (const { client } of this.#gateways.values()) client?.close();
  }

  #askRouterAgain(key: string): void {
    const gateway = this.#gateways.get(key);
    if (gateway === undefined) return;
    if (!gateway.sandbox.gateway?.awaitsRouter) {
      gateway.awaitsRouterSinceMs = undefined;
      return;
    }
    const waitedMs = performance.now() - (gateway.awaitsRouterSinceMs ??= performance.now());
    this.sandboxManager.update(gateway.sandbox);
    const { first, longest } = ROUTER_RETRY_MS;
    this.#routers.addAfter(key, Math.min(Math.max(waitedMs / 2, first), longest));
  }

  async #sync(key: string): Promise<void> {
    const gateway = this.#gateways.get(key);
    if (gateway?.client?.isClosed) {
      // Its container has yet to start, or is starting again.
      gateway.client = undefined;
      this.#queue.addAfter(key, RECONNECT_MS);
    } else if (gateway) {
      await this.#configure(gateway);
    }
    this.#report();
  }

  async #configure(gateway: LocalGateway): Promise<void> {
    const { gateway: state, records, containerId } = gateway.sandbox;
    const netns = records[0] && !gateway.client ? reopenNetns(records[0], this.context.hostRoot) : undefined;
    if (netns) gateway.client = new GatewayClient(netns, () => this.#queue.add(containerId));
    const running = gateway.client?.state?.orders;
    // One that no balancer lists any more must let go of its addresses.
    const config = state?.listed ? state.config : running && { ...running, addresses: [] };
    if (config) gateway.client?.configure(config);
    await netns?.close();
  }

  #report(): void {
    const reports = [...this.#gateways.values()].flatMap(
      ({ sandbox, client }) => reportOf(sandbox.gateway, client?.state) ?? [],
    );
    this.leaseWriter.report(Annotation.Gateways, reports.length > 0 ? JSON.stringify(reports) : undefined);
  }

  async #warn(key: string, signal: AbortSignal): Promise<void> {
    const { listed, shapingProblem } = this.#gateways.get(key)?.sandbox.gateway ?? {};
    if (listed === undefined || shapingProblem === undefined) return;
    const { name, uid } = listed.member;
    const problem = {
      reason: 'BandwidthNotEnforced',
      cause: `This gateway forwards its claims' traffic without a limit: ${shapingProblem}`,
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

function reportOf(
  state: GatewayState | undefined,
  { orders: running, held, announced, publicKey, sessions, unsynced = [] }: MemberState = {},
): GatewayReport | undefined {
  if (state?.listed === undefined) return undefined;
  const { member, services, withoutBackends } = state.listed;
  // A holder's addresses are of use to clients off the link only if they are announced too.
  const answered = announced ?? (sessions ? [] : (held ?? running?.addresses ?? []));
  const uidsOf = (addresses: readonly Address[]): string[] =>
    addresses.flatMap((each) => state.peers.get(each) ?? []);
  return {
    uid: member.uid,
    holder: held !== undefined,
    peers: uidsOf(running?.peers ?? []),
    answers: byAddress(answered, services),
    withoutBackends:
      withoutBackends.size > 0 ? byAddress([...withoutBackends.keys()], withoutBackends) : undefined,
    publicKey,
    unsynced: unsynced.length > 0 ? uidsOf(unsynced) : undefined,
    sessions,
    announcing: announced && true,
  };
}

function byAddress(
  addresses: readonly Address[],
  uids: ReadonlyMap<Address, readonly string[]>,
): ServicesByAddress {
  return Object.fromEntries(addresses.map((address) => [formatAddress(address), uids.get(address) ?? []]));
}
