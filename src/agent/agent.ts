import type { Daemon } from '../kube/daemon';
import { EventRecorder } from '../kube/events';
import { type Loop, runTogether, untilAborted } from '../kube/loops';
import { offerAddonDirectory } from '../linux/addon';
import { Netns } from '../linux/netns';
import type { HostLink } from '../model/host-network';
import type { BackendName } from '../proxy/backend';
import { firstUsableBackend } from '../proxy/backends';
import { Snapshot } from '../state/snapshot';
import { Adopter } from './adoption/adopter';
import { Locator } from './adoption/locate';
import { AgentLock } from './agent-lock';
import { Caches } from './caches';
import { Catalog } from './catalog';
import { Collector } from './collector';
import type { AgentContext } from './context';
import { DefaultNetworkWarnings } from './default-network-warnings';
import { Fleet } from './fleet';
import { Balancers } from './gateways/balancers';
import { Liaison } from './gateways/liaison';
import { Heartbeat } from './heartbeat';
import { recordHostLinks } from './host-clients';
import { Installation, type InstallationOptions } from './installation';
import { LinkWarnings } from './link-warnings';
import { DeadLinkWarnings } from './links/dead-links';
import { NodeLinks } from './links/node-links';
import { reportNodeLinks } from './links/node-report';
import { LinkWatcher } from './links/watcher';
import { MissingRecords } from './missing-records';
import { checkSocketPath, PluginSocket } from './plugin-socket';
import { PodAnnotations } from './pod-annotations';
import { Publisher } from './publisher';
import { stateLayoutOf } from './state-path';
import { takeOver } from './takeover';

export interface AgentOptions extends InstallationOptions {
  readonly nodeName: string;
  readonly hostNetwork: readonly HostLink[];
  /** The first of these that works is used. */
  readonly backends: readonly BackendName[];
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
    const caches = new Caches(daemon, nodeName);
    const catalog = new Catalog(daemon, caches, nodeName, new Snapshot(layout));
    const context: AgentContext = {
      ...daemon,
      nodeName,
      hostRoot,
      layout,
      caches,
      backend: await firstUsableBackend(own, options.backends),
      catalog,
      balancers: new Balancers(caches, catalog, nodeName),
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
  const { caches, catalog, log } = context;
  const fleet = new Fleet(context);
  fleet.onAudit(takeOver(context));
  const publisher = new Publisher(context);
  const collector = new Collector(context, fleet);
  const heartbeat = new Heartbeat(context, fleet, publisher);
  const installation = new Installation(context, heartbeat, publisher, options);
  const nodeLinks = new NodeLinks(own);
  const links = new LinkWatcher(context, fleet, nodeLinks);
  reportNodeLinks(context, nodeLinks, heartbeat, options.hostNetwork);
  const locator = new Locator(context.hostRoot);
  const parts: { readonly run: Loop }[] = [
    catalog,
    links,
    fleet,
    publisher,
    heartbeat,
    new PluginSocket(context, fleet, publisher, heartbeat),
    new PodAnnotations(context, fleet, links, heartbeat),
    new DeadLinkWarnings(context, fleet, links),
    new Adopter(context, fleet, links, locator),
    new MissingRecords(context, fleet, heartbeat, locator),
    new LinkWarnings(context, fleet),
    new DefaultNetworkWarnings(context, installation),
    new Liaison(context, fleet, heartbeat),
  ];

  const onceSynced: Loop = async (running) => {
    // Until then pods keep their rules and the plugin the old snapshot: an empty cache means nothing.
    await untilAborted(running, caches.synced());
    if (running.aborted) return;
    catalog.refresh();
    log.info({ backend: context.backend.name, services: caches.services.size }, 'caches are synced');
    await runTogether(
      running,
      parts.map((part) => part.run.bind(part)),
    );
  };
  await runTogether(signal, [
    (running) => caches.run(running),
    (running) => collector.run(running),
    (running) => installation.run(running),
    (running) => lock.keep(log, heartbeat, running),
    (running) => heartbeat.reportUntilSynced(running),
    onceSynced,
  ]);
}
