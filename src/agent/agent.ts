import type { Daemon } from '../kube/daemon';
import { EventRecorder } from '../kube/events';
import { type Loop, runAll, type Runnable, runTogether, untilAborted } from '../kube/loops';
import { offerAddonDirectory } from '../linux/addon';
import { Netns } from '../linux/netns';
import { takeOver } from '../migration/take-over';
import type { HostLink } from '../model/npwg/host-network';
import type { DataplaneName } from '../proxy/dataplane';
import { AgentLock } from './agent-lock';
import { chooseDataplane } from './choose-dataplane';
import type { AgentContext } from './context';
import { GatewayManager } from './gateways/gateway-manager';
import { Installation, type InstallationOptions } from './installation';
import { NodeIpam } from './ipam/node-ipam';
import { LeaseWriter } from './lease';
import { Adopter } from './pods/adoption/adopter';
import { NetnsLocator } from './pods/adoption/locate-netns';
import { followBalancers } from './pods/balancer-changes';
import { DefaultNetworkWarnings } from './pods/default-network-warnings';
import { GarbageCollector } from './pods/garbage-collector';
import { recordHostLinks } from './pods/host-clients';
import { LateAttacher } from './pods/late-attacher';
import { LinkWarnings } from './pods/link-warnings';
import { DeadLinkWarnings } from './pods/links/dead-links';
import { NodeLinks } from './pods/links/node-links';
import { reportNodeLinks } from './pods/links/node-report';
import { LinkWatcher } from './pods/links/watcher';
import { MissingRecords } from './pods/missing-records';
import { PodAnnotations } from './pods/pod-annotations';
import { SandboxManager } from './pods/sandbox-manager';
import { PolicyEnforcement } from './policy/enforcement';
import { PolicyCache } from './policy/policy-cache';
import { StaleConditions } from './policy/stale-conditions';
import { findPolicySupport } from './policy/support';
import { ReachabilityMonitor } from './reachability/monitor';
import { checkSocketPath, PluginSocket } from './socket/server';
import { stateLayoutOf } from './state-path';
import { BalancerCache } from './view/balancer-cache';
import { AgentCaches } from './view/caches';
import { nodeViewOf } from './view/node-view';
import { ServiceCache } from './view/service-cache';
import { SnapshotWriter } from './view/snapshot-writer';

export interface AgentOptions extends InstallationOptions {
  readonly nodeName: string;
  readonly hostNetwork: readonly HostLink[];
  /** The first of these that works is used. */
  readonly dataplanes: readonly DataplaneName[];
  readonly avoidDeadBackends: boolean;
}

/** Stopping it changes nothing in any pod. */
export async function runAgent(daemon: Daemon, options: AgentOptions, signal: AbortSignal): Promise<void> {
  for (const condition of ['snapshot', 'socket']) daemon.readiness.set(condition, false);
  const layout = stateLayoutOf(options);
  checkSocketPath(layout);
  offerAddonDirectory(layout.root);
  const own = Netns.open('/proc/self/ns/net');
  if (own === undefined) throw new Error('/proc is not mounted');
  const lock = await AgentLock.take(layout, daemon.log);
  try {
    const { nodeName, hostRoot } = options;
    const caches = new AgentCaches(daemon, nodeName);
    const serviceCache = new ServiceCache(daemon, caches, nodeName, layout);
    const balancers = new BalancerCache(caches, serviceCache, layout);
    const policies = new PolicyCache(
      daemon,
      caches,
      { serviceCache, balancers },
      await findPolicySupport(daemon.log),
    );
    const context: AgentContext = {
      ...daemon,
      nodeName,
      hostRoot,
      layout,
      caches,
      dataplane: await chooseDataplane(options.dataplanes, daemon.log),
      serviceCache,
      balancers,
      policies,
      view: nodeViewOf(serviceCache, balancers, policies),
      events: new EventRecorder(daemon, 'byway-agent'),
    };
    await recordHostLinks(context, own, options.hostNetwork);
    await serve(context, { own, lock }, options, signal);
  } finally {
    lock.release();
    await own.close();
  }
}

async function serve(
  context: AgentContext,
  { own, lock }: { own: Netns; lock: AgentLock },
  options: AgentOptions,
  signal: AbortSignal,
): Promise<void> {
  const { caches, serviceCache, log } = context;
  const sandboxManager = new SandboxManager(context);
  sandboxManager.onAudit(takeOver(log));
  const snapshotWriter = new SnapshotWriter(context);
  const collector = new GarbageCollector(context, sandboxManager);
  const leaseWriter = new LeaseWriter(context, sandboxManager, snapshotWriter);
  const installation = new Installation(context, leaseWriter, snapshotWriter, options);
  const nodeLinks = new NodeLinks(own);
  const links = new LinkWatcher(context, sandboxManager, nodeLinks);
  reportNodeLinks(context, nodeLinks, leaseWriter, options.hostNetwork);
  const locator = new NetnsLocator(context.hostRoot);
  const ipam = new NodeIpam(context);
  const parts: Runnable[] = [
    serviceCache,
    context.policies,
    new PolicyEnforcement(context, sandboxManager),
    new StaleConditions(context, sandboxManager),
    links,
    sandboxManager,
    snapshotWriter,
    leaseWriter,
    ipam,
    new PluginSocket(context, sandboxManager, snapshotWriter, leaseWriter, ipam),
    new PodAnnotations(context, sandboxManager, links, leaseWriter),
    new DeadLinkWarnings(context, sandboxManager, links),
    new Adopter(context, sandboxManager, links, locator),
    new LateAttacher(context, installation, locator, options),
    new MissingRecords(context, sandboxManager, leaseWriter, locator),
    new LinkWarnings(context, sandboxManager),
    new DefaultNetworkWarnings(context, installation),
    { run: followBalancers(context, sandboxManager) },
    new GatewayManager(context, sandboxManager, leaseWriter),
    ...(options.avoidDeadBackends ? [new ReachabilityMonitor(context, sandboxManager, leaseWriter)] : []),
  ];

  const onceSynced: Loop = async (running) => {
    // Until then pods keep their rules and the plugin the old snapshot: an empty cache means nothing.
    await untilAborted(running, caches.synced());
    if (running.aborted) return;
    serviceCache.refresh();
    log.info({ dataplane: context.dataplane.name, services: caches.services.size }, 'caches are synced');
    await runAll(parts, running);
  };
  await runTogether(signal, [
    (running) => caches.run(running),
    (running) => collector.run(running),
    (running) => installation.run(running),
    (running) => lock.keep(log, leaseWriter, running),
    (running) => leaseWriter.reportUntilSynced(running),
    onceSynced,
  ]);
}
