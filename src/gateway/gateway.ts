import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { offerAddonDirectory } from '../linux/addon';
import { Netns } from '../linux/netns';
import { listLinks } from '../linux/rtnetlink/links';
import { GATEWAY_INTERFACE } from '../model/balancer';
import { GATEWAY_SOCKET, type GatewayState, parseOrders } from '../model/gateway-channel';
import type { Observers } from '../telemetry/observed';
import { readIfThere, replaceFile } from './files';
import { Supervisor } from './supervisor';

/** No failover waits for this: it only paces reports and restarts. */
const TEND_MS = 100;

/** Runs keepalived by the agent's orders. It keeps the last in `directory`, and so restarts without an agent. */
export async function runGateway(
  { log, readiness }: Observers,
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
  let orders = parseOrders(readIfThere(file));
  const channel = new Channel((line) => {
    const next = parseOrders(line);
    if (next === undefined) {
      log.error("ignoring the agent's orders, which make no sense");
      return;
    }
    replaceFile(file, line);
    orders = next;
  });
  await channel.open();
  if (orders === undefined) log.info("waiting for the node's agent");

  const supervisor = new Supervisor(netns, directory, log);
  try {
    while (!signal.aborted) {
      const state = orders ? await supervisor.tend(orders) : {};
      readiness.set('keepalived', state.orders !== undefined);
      const link = listLinks(netns).find(({ name }) => name === GATEWAY_INTERFACE);
      readiness.set('link', link?.hasCarrier === true);
      channel.tell(state);
      await new Promise((resolve) => setTimeout(resolve, TEND_MS));
    }
  } finally {
    channel.close();
    await supervisor.stop();
    await netns.close();
  }
}

/** The gateway's end of the socket. An agent that was replaced may still be connected beside the new one. */
class Channel {
  readonly #agents = new Set<Socket>();
  readonly #server = createServer((agent) => this.#accept(agent));
  #said = '{}\n';

  constructor(private readonly onLine: (line: string) => void) {}

  async open(): Promise<void> {
    try {
      await once(this.#server.listen(GATEWAY_SOCKET), 'listening');
    } catch (cause) {
      throw new Error('listen for the agent; a network namespace has room for one gateway', { cause });
    }
  }

  tell(state: GatewayState): void {
    const line = `${JSON.stringify(state)}\n`;
    if (line !== this.#said) for (const agent of this.#agents) agent.write(line);
    this.#said = line;
  }

  close(): void {
    this.#server.close();
    for (const agent of this.#agents) agent.destroy();
  }

  #accept(agent: Socket): void {
    this.#agents.add(agent);
    agent.on('close', () => this.#agents.delete(agent)).write(this.#said);
    createInterface(agent)
      .on('line', this.onLine)
      .on('error', () => agent.destroy());
  }
}
