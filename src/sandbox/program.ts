import type { Netns } from '../linux/netns';
import { DATAPLANE_NAMES } from '../proxy/dataplane';
import { dataplaneNamed, firstUsableDataplane } from '../proxy/select-dataplane';
import { readTopology } from '../proxy/links/uplink';
import { EMPTY_PLAN } from '../proxy/services/plan';
import { readSlotsInKernel } from '../proxy/retired-slots';
import { readRoutesDigest } from '../proxy/routes/apply';
import { readHeldSlots } from '../state/held-slots';
import type { FileLock } from '../state/lock';
import type { SandboxRecord } from '../model/sandbox-record';
import type { Snapshot } from '../state/snapshot';
import { parseStamp, readStampText, writeStampText, stampText } from '../state/last-applied';
import { withPresentNames } from '../proxy/links/identity';
import { interfacesOf, planSandbox, type Wiring, wiringOf } from '../proxy/desired-state';
import { Programmer } from '../proxy/programmer';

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
  const dataplane = await firstUsableDataplane(netns, [
    snapshot.node?.backend ?? 'nftables',
    ...DATAPLANE_NAMES,
  ]);
  await new Programmer(dataplane).apply({ netns, lock }, wanted);
}

/** Removes Byway's rules and routes from a live namespace. */
export async function unprogramSandbox(netns: Netns, lock: FileLock): Promise<void> {
  const { dataplanes } = parseStamp(readStampText(lock));
  if (dataplanes.length === 0) return;
  const dataplane = await firstUsableDataplane(netns, [...dataplanes, ...DATAPLANE_NAMES]);
  await new Programmer(dataplane).apply({ netns, lock }, EMPTY_PLAN);
  // Rules of a flavour whose programs this node lacks stay in the stamp, for the agent to remove.
  if (parseStamp(readStampText(lock)).dataplanes.length === 1)
    writeStampText(lock, stampText({ dataplanes: [] }));
}

/** How the namespace differs from what was last applied to it, as sentences. Empty if it doesn't. */
export async function checkSandbox(netns: Netns, lock: Pick<FileLock, 'fd'>): Promise<string[]> {
  const { dataplanes, rules, routes } = parseStamp(readStampText(lock));
  if (dataplanes[0] === undefined) return [];
  if (rules === undefined) return ["the last change to the Services' rules did not finish"];
  const dataplane = await dataplaneNamed(dataplanes[0]);
  const problems: string[] = [];
  // Rules of the agent's flavour can't be read on a node that lacks its programs.
  if ((await dataplane.isUsable(netns)) && (await dataplane.readDigest(netns)) !== rules) {
    problems.push(`the Services' ${dataplane.name} rules were removed or changed`);
  }
  if (readRoutesDigest(netns) !== routes) problems.push("the Services' routes were removed or changed");
  return problems;
}
