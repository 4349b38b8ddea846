import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { offerAddonDirectory } from '../linux/addon';
import { Netns } from '../linux/netns';
import { describeError } from '../model/errors';
import { type MemberConfig, type MemberState, parseMemberConfig } from '../model/gateway-protocol';
import type { Logger } from '../telemetry/log';
import type { Telemetry } from '../telemetry/run-with-telemetry';
import type { Announcer } from './announcers/announcer';
import { BgpAnnouncer } from './announcers/bgp';
import { parseBgpSettings } from './announcers/bgp-settings';
import { VrrpAnnouncer } from './announcers/vrrp';
import { loadArpProbes } from './arp-probes';
import { ControlSocket } from './control-socket';
import { readIfThere, replaceFile } from './files';
import { gatewayLink } from './link';
import { addGatewayMetrics } from './metrics';
import { MemberKey } from './replication/keys';
import { Replication } from './replication/replication';
import { loadUnknownConnectionRules } from './unknown-connections';

/** No failover waits for this: it only paces reports and restarts. */
const SYNC_PERIOD_MS = 100;
/** How long a gateway that is told to stop waits for a successor. Its pod's grace period also has room for stopping. */
const SUCCESSOR_TIMEOUT_MS = 20_000;

export interface GatewayOptions {
  /** The last config is kept there, so that the gateway restarts without an agent. */
  readonly stateDir: string;
  /** A class's `bgp`, as JSON. */
  readonly bgp?: string;
}

/** Announces the addresses of the agent's config, and shares its connections with the balancer's other members. */
export async function runGateway(
  telemetry: Telemetry,
  { stateDir: directory, bgp }: GatewayOptions,
  signal: AbortSignal,
): Promise<void> {
  const { log, metrics, readiness } = telemetry;
  const bgpSettings = bgp === undefined ? undefined : parseBgpSettings(bgp);
  mkdirSync(directory, { recursive: true });
  offerAddonDirectory(directory);
  const netns = Netns.open('/proc/self/ns/net');
  if (netns === undefined) throw new Error('/proc is not mounted');
  const { socket, currentConfig } = await listenToAgent(netns, directory, log);

  const key = MemberKey.open(directory);
  const replication = new Replication(netns, key, telemetry);
  const context = { netns, directory, log, isCaughtUp: (sinceMs: number) => replication.isCaughtUp(sinceMs) };
  // Also beside BGP, for clients on the link and for the backends' next hops.
  const announcers: Announcer[] = [new VrrpAnnouncer(context)];
  if (bgpSettings) announcers.push(new BgpAnnouncer(context, bgpSettings));
  const observe = addGatewayMetrics(metrics, netns);
  let ownRules: Promise<void> | undefined;

  const sync = async (): Promise<void> => {
    const config = currentConfig();
    const state: MemberState = { publicKey: key.publicKey };
    if (config) {
      // Once there is a config, the link has its own addresses.
      await (ownRules ??= loadOwnRules(netns, directory, log));
      replication.configure(config);
      for (const announcer of announcers) Object.assign(state, await announcer.sync(config));
      state.unsynced = replication.unsynced;
    }
    for (const announcer of announcers) readiness.set(announcer.name, announcer.isReady(state));
    readiness.set('link', gatewayLink(netns)?.hasCarrier === true);
    replication.isReady = !signal.aborted && readiness.unmet().length === 0;
    socket.report(state);
    observe(state);
    await setTimeout(SYNC_PERIOD_MS);
  };

  const stopping = new AbortController();
  const replicating = replication.run(stopping.signal);
  try {
    while (!signal.aborted) await sync();
    const deadlineMs = performance.now() + SUCCESSOR_TIMEOUT_MS;
    const hasConnections = await replication.leave();
    const isNeeded = (): boolean => Boolean(currentConfig()?.addresses.length) && !replication.hasSuccessor;
    if (hasConnections) log.info('waiting for a member that can take the connections over');
    while (hasConnections && isNeeded() && performance.now() < deadlineMs) await sync();
  } finally {
    for (const announcer of announcers.reverse()) await announcer.stop();
    socket.close();
    stopping.abort();
    await replicating;
    await netns.close();
  }
}

async function listenToAgent(
  netns: Netns,
  directory: string,
  log: Logger,
): Promise<{ socket: ControlSocket; currentConfig: () => MemberConfig | undefined }> {
  // The directory outlives a sandbox, and the next one has other addresses and no rules yet.
  const { bootId, inode, cookie = inode } = netns.identity();
  const file = join(directory, `orders-${bootId}-${cookie}.json`);
  let config = parseMemberConfig(readIfThere(file));
  const socket = new ControlSocket((line) => {
    const next = parseMemberConfig(line);
    if (next === undefined) {
      log.error('ignoring an invalid config from the agent');
      return;
    }
    replaceFile(file, line);
    config = next;
  });
  await socket.open();
  if (config === undefined) log.info("waiting for the node's agent");
  return { socket, currentConfig: () => config };
}

/** A kernel without nftables does without them. */
async function loadOwnRules(netns: Netns, directory: string, log: Logger): Promise<void> {
  const warn = (effect: string) => (error: unknown) => log.warn({ error: describeError(error) }, effect);
  await Promise.all([
    loadArpProbes(netns, directory).catch(
      warn('clients in other subnets of the link may ignore our ARP requests'),
    ),
    loadUnknownConnectionRules(directory).catch(
      warn('a connection that moves here in its first moments may be reset'),
    ),
  ]);
}
