import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { offerAddonDirectory } from '../linux/addon';
import { Netns } from '../linux/netns';
import { listLinks } from '../linux/rtnetlink/links';
import { GATEWAY_INTERFACE } from '../model/api/balancer';
import { describeError } from '../model/errors';
import { parseVrrpConfig } from '../model/gateway-protocol';
import type { Telemetry } from '../telemetry/run-with-telemetry';
import { loadArpProbes } from './arp-probes';
import { ControlSocket } from './control-socket';
import { readIfThere, replaceFile } from './files';
import { addGatewayMetrics } from './metrics';
import { Supervisor } from './supervisor';

/** No failover waits for this: it only paces reports and restarts. */
const SYNC_PERIOD_MS = 100;

/** Runs keepalived with the agent's VRRP config. It keeps the last one in `directory`, and so restarts without an agent. */
export async function runGateway(
  { log, metrics, readiness }: Telemetry,
  directory: string,
  signal: AbortSignal,
): Promise<void> {
  readiness.set('keepalived', false);
  mkdirSync(directory, { recursive: true });
  offerAddonDirectory(directory);
  const netns = Netns.open('/proc/self/ns/net');
  if (netns === undefined) throw new Error('/proc is not mounted');

  // The directory outlives a sandbox, and the next one has other addresses and no rules yet.
  const { bootId, inode, cookie = inode } = netns.identity();
  const file = join(directory, `orders-${bootId}-${cookie}.json`);
  let vrrp = parseVrrpConfig(readIfThere(file));
  const socket = new ControlSocket((line) => {
    const next = parseVrrpConfig(line);
    if (next === undefined) {
      log.error('ignoring an invalid VRRP config from the agent');
      return;
    }
    replaceFile(file, line);
    vrrp = next;
  });
  await socket.open();
  if (vrrp === undefined) log.info("waiting for the node's agent");

  const supervisor = new Supervisor(netns, directory, log);
  const observe = addGatewayMetrics(metrics, netns);
  let arpProbes: Promise<void> | undefined;
  try {
    while (!signal.aborted) {
      // Once there is a config, the link has its own addresses.
      arpProbes ??=
        vrrp &&
        loadArpProbes(netns, directory).catch((error: unknown) =>
          log.warn(
            { error: describeError(error) },
            'clients in other subnets of the link may ignore our ARP requests',
          ),
        );
      await arpProbes;
      const state = vrrp ? await supervisor.sync(vrrp) : {};
      readiness.set('keepalived', state.orders !== undefined);
      const link = listLinks(netns).find(({ name }) => name === GATEWAY_INTERFACE);
      readiness.set('link', link?.hasCarrier === true);
      socket.report(state);
      observe(state);
      await setTimeout(SYNC_PERIOD_MS);
    }
  } finally {
    socket.close();
    await supervisor.stop();
    await netns.close();
  }
}
