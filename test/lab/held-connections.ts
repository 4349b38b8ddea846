import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { LAB_ENV } from './command';
import type { Client } from './traffic';

const TOOL = [process.execPath, join(__dirname, 'connections-tool.js')];

export const HELD_PORT = 7070;
const TCP_KINDS = ['busy', 'idle', 'pushed'] as const;

export interface HeldGroup {
  address: string;
  port: number;
  /** On a `pushed` connection only the server speaks. */
  kind: (typeof TCP_KINDS)[number] | 'udp';
  count: number;
}

/** Where a balancer leads to `HELD_PORT`, by `externalTrafficPolicy`. */
export const HELD_PORTS = { Cluster: 7000, Local: 7001 };

/** Every kind of connection, under both policies. A UDP server would have to do more under Local. */
export function everyKind(addresses: readonly string[], count: number): HeldGroup[] {
  return addresses.flatMap((address) => [
    ...Object.values(HELD_PORTS).flatMap((port) => TCP_KINDS.map((kind) => ({ address, port, kind, count }))),
    { address, port: HELD_PORTS.Cluster, kind: 'udp' as const, count },
  ]);
}

export interface HeldReport extends HeldGroup {
  /** Why, for each connection that is: an error's code, `closed`, `silent`, or `moved` to another backend or source. */
  lost: string[];
  /** The distinct "SERVER CLIENT-ADDRESS". */
  answers: string[];
  /** Since the last check, between two answers that were due 100 ms apart. */
  longestPauseMs: number;
}

/** For a tool that prints lines, and ends with its standard input. */
export function startTool(where: Pick<Client, 'enter'>, argv: readonly string[]) {
  const [command, ...rest] = where.enter(argv);
  const child = spawn(command!, rest, { env: LAB_ENV, stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const nextLine = async (): Promise<string> =>
    (await lines.next()).value ?? assert.fail('the tool has ended');
  const closed = once(child, 'close');
  const stop = async (): Promise<void> => void (child.stdin.end(), await closed);
  return { child, nextLine, stop };
}

/** Serves `HELD_PORT` until it is stopped, or this process ends. */
export async function serveHeld(
  backend: Pick<Client, 'enter'>,
  name: string,
): Promise<{ stop(): Promise<void> }> {
  const { nextLine, stop } = startTool(backend, [...TOOL, 'serve', `${HELD_PORT}`, name]);
  await nextLine();
  return { stop };
}

export interface HeldConnections {
  /** Waits until each connection has heard from its server again. */
  check(patienceMs?: number): Promise<HeldReport[]>;
  /** Fails unless all have. */
  expectKept(): Promise<HeldReport[]>;
  stop(): Promise<void>;
}

/** Resolves once each has had an answer. */
export async function holdConnections(
  client: Client,
  groups: readonly HeldGroup[],
): Promise<HeldConnections> {
  const { child, nextLine, stop } = startTool(client, [...TOOL, 'hold', JSON.stringify(groups)]);
  const nextReport = async (): Promise<HeldReport[]> =>
    (JSON.parse(await nextLine()) as HeldReport[]).map((report, index) => ({ ...groups[index], ...report }));
  const check = (patienceMs = 20_000): Promise<HeldReport[]> => (
    child.stdin.write(`${patienceMs}\n`),
    nextReport()
  );
  allKept(await nextReport());
  return { check, expectKept: async () => allKept(await check()), stop };
}

function allKept(reports: HeldReport[]): HeldReport[] {
  const losses = reports
    .filter(({ lost }) => lost.length > 0)
    .map(
      ({ kind, address, port, count, lost }) =>
        `${lost.length} of ${count} ${kind} to ${address} port ${port}: ${[...new Set(lost)].join()}`,
    );
  assert.deepEqual(losses, []);
  return reports;
}
