import type { Netns } from '../linux/netns';
import { BACKEND_NAMES } from '../proxy/backend';
import { backendNamed, firstUsableBackend } from '../proxy/backends';
import { readTopology } from '../proxy/egress';
import { EMPTY_PLAN } from '../proxy/plan';
import { readSlotsInKernel } from '../proxy/retired';
import { readRoutesDigest } from '../proxy/routes';
import { readHeldSlots } from '../state/held-slots';
import type { FileLock } from '../state/lock';
import type { SandboxRecord } from '../state/sandbox-record';
import type { Snapshot } from '../state/snapshot';
import { parseStamp, readStampText, writeStampText, stampText } from '../state/stamp';
import { withPresentNames } from './kernel-links';
import { interfacesOf, planSandbox, type Wiring, wiringOf } from './links';
import { Programmer } from './programmer';

/** Duplicate address detection takes up to two seconds by default. */
const SETTLE_TIMEOUT_MS = 4000;
const SETTLE_POLL_MS = 20;

/**
 * Installs the snapshot's Services for all of the sandbox's `ready` records, and removes any others.
 * The caller holds the container's lock, in whose file the digest of what was applied is kept.
 */
export async function programSandbox(
  netns: Netns,
  lock: FileLock,
  records: readonly SandboxRecord[],
  snapshot: Snapshot,
): Promise<void> {
  const readWiring = (): Wiring => {
    const topology = readTopology(netns);
    return wiringOf(interfacesOf(withPresentNames(records, topology), snapshot), topology);
  };
  let wiring = readWiring();
  const held = readHeldSlots(lock) ?? readSlotsInKernel(netns);
  let wanted = planSandbox(records, wiring, snapshot, { held });
  if (wanted.paths.length === 0) return unprogramSandbox(netns, lock);

  // A route can't name a tentative address as its source.
  if (wiring.settling && wanted.paths.some(({ family }) => family === 'IPv6')) {
    for (let waitedMs = 0; wiring.settling && waitedMs < SETTLE_TIMEOUT_MS; waitedMs += SETTLE_POLL_MS) {
      await new Promise((resolve) => setTimeout(resolve, SETTLE_POLL_MS));
      wiring = readWiring();
    }
    wanted = planSandbox(records, wiring, snapshot, { held });
  }

  // The agent has programs of its own, and this node may lack them. Any back end gets the first packet
  // through, and the agent then moves the pod to its own.
  const backend = await firstUsableBackend(netns, [snapshot.node?.backend ?? 'nftables', ...BACKEND_NAMES]);
  await new Programmer(backend).apply({ netns, lock }, wanted);
}

/** Removes Byway's rules and routes from a live namespace. */
export async function unprogramSandbox(netns: Netns, lock: FileLock): Promise<void> {
  const { backends } = parseStamp(readStampText(lock));
  if (backends.length === 0) return;
  const backend = await firstUsableBackend(netns, [...backends, ...BACKEND_NAMES]);
  await new Programmer(backend).apply({ netns, lock }, EMPTY_PLAN);
  // Rules of a flavour whose programs this node lacks stay in the stamp, for the agent to remove.
  if (parseStamp(readStampText(lock)).backends.length === 1)
    writeStampText(lock, stampText({ backends: [] }));
}

/** How the namespace differs from what was last applied to it, as sentences. Empty if it doesn't. */
export async function checkSandbox(netns: Netns, lock: Pick<FileLock, 'fd'>): Promise<string[]> {
  const { backends, rules, routes } = parseStamp(readStampText(lock));
  if (backends[0] === undefined) return [];
  if (rules === undefined) return ["the last change to the Services' rules did not finish"];
  const backend = await backendNamed(backends[0]);
  const problems: string[] = [];
  // Rules of the agent's flavour can't be read on a node that lacks its programs.
  if ((await backend.isUsable(netns)) && (await backend.readDigest(netns)) !== rules) {
    problems.push(`the Services' ${backend.name} rules were removed or changed`);
  }
  if (readRoutesDigest(netns) !== routes) problems.push("the Services' routes were removed or changed");
  return problems;
}
