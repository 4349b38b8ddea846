/** Programming a pod without the agent. The caller holds the container's lock, unless a frozen agent has it. */
import { CniCode, CniError } from '../attach/cni-error';
import type { Netns } from '../linux/netns';
import { LOOPBACK_INDEX } from '../linux/rtnetlink/links';
import { PRIMARY } from '../model/net/interface-name';
import type { SandboxRecord } from '../model/sandbox-record';
import { DATAPLANE_NAMES } from '../proxy/dataplane';
import { desiredState, gatewayPodOf, policySelectionOf } from '../proxy/desired-state';
import { NEVER_APPLIED } from '../proxy/last-applied';
import { attachedNetworks, interfacesOf } from '../proxy/links/networks';
import { readLinks, readTopology, type Topology } from '../proxy/links/topology';
import { isSettling } from '../proxy/links/uplink';
import type { NodeView } from '../proxy/node-view';
import { assertApplied, Programmer } from '../proxy/programmer';
import { readSlotsInKernel } from '../proxy/routes/slots-in-use';
import { isEmpty, NOTHING, plansOf } from '../proxy/section';
import { firstUsableDataplane } from '../proxy/select-dataplane';
import type { FileLock } from '../state/file-lock';
import { LockFileStore } from '../state/lock-file-store';
import type { Snapshot } from '../state/snapshot';
import { program } from './program';

/** Duplicate address detection takes up to two seconds by default. */
const SETTLE_TIMEOUT_MS = 4000;
const SETTLE_POLL_MS = 20;

/** Installs what the snapshot asks for all of the sandbox's `ready` records, and removes anything else. */
export async function programFromSnapshot(
  netns: Netns,
  lock: FileLock,
  records: readonly SandboxRecord[],
  snapshot: Snapshot,
  hostRoot?: string,
): Promise<void> {
  const store = new LockFileStore(lock);
  const links = await readSettledLinks(netns, records, snapshot);
  const sections = desiredState(records, links, snapshot, store.readSlots() ?? readSlotsInKernel(netns));
  if (isEmpty(sections) && !gatewayPodOf(records)) return unprogram(netns, lock);
  // The agent has programs of its own, and this node may lack them. Any data plane gets the first packet
  // through, and the agent then moves the pod to its own.
  const dataplane = await firstUsableDataplane(netns, [
    snapshot.node?.backend ?? 'nftables',
    ...DATAPLANE_NAMES,
  ]);
  const inputs = { records, links, view: snapshot, hostRoot };
  assertApplied(await program(new Programmer(dataplane), { netns, store }, inputs));
}

/** For an ADD. A pod that runs already is isolated instead, as if every policy selected it. */
export function requireKnownPod(netns: Netns, records: readonly SandboxRecord[], snapshot: Snapshot): void {
  const kernel = readLinks(netns);
  const namespace = records.find(({ pod }) => pod)?.pod?.namespace;
  const lacksLinks =
    records.some(({ links }) => links === undefined) &&
    kernel.links.some(({ name, index, up }) => up && name !== PRIMARY && index !== LOOPBACK_INDEX) &&
    snapshot.policy.policiesIn(namespace ?? '')?.policies.length;
  if (!lacksLinks && !policySelectionOf(records, kernel, snapshot)?.lacksLabels) return;
  throw new CniError(
    CniCode.TryAgainLater,
    `a MultiNetworkPolicy or a restricted Service may select the pod, and this node doesn't know its ${lacksLinks ? 'networks' : 'labels'}. ` +
      "The pod starts once Byway's agent runs and reaches the API server",
  );
}

/** Removes Byway's rules and routes from a live namespace. */
export async function unprogram(netns: Netns, lock: FileLock): Promise<void> {
  const store = new LockFileStore(lock);
  const { dataplanes } = store.readApplied();
  if (dataplanes.length === 0) return;
  const dataplane = await firstUsableDataplane(netns, [...dataplanes, ...DATAPLANE_NAMES]);
  // Whatever the digests say, so that nothing is left.
  store.writeApplied({ dataplanes, digests: {} });
  assertApplied(await new Programmer(dataplane).apply({ netns, store }, NOTHING));
  // Rules of a flavour whose programs this node lacks stay listed, for the agent to remove.
  if (store.readApplied().dataplanes.length === 1) store.writeApplied(NEVER_APPLIED);
}

/** A route can't name a tentative address as its source. */
async function readSettledLinks(
  netns: Netns,
  records: readonly SandboxRecord[],
  view: NodeView,
): Promise<Topology> {
  const hasIPv6 = (links: Topology): boolean =>
    plansOf(desiredState(records, links, view)).some(({ family }) => family === 'IPv6');
  for (let waitedMs = 0; ; waitedMs += SETTLE_POLL_MS) {
    const links = readTopology(netns);
    const isWaiting =
      isSettling(links, interfacesOf(attachedNetworks(records, links, view))) && hasIPv6(links);
    if (!isWaiting || waitedMs >= SETTLE_TIMEOUT_MS) return links;
    await new Promise((resolve) => setTimeout(resolve, SETTLE_POLL_MS));
  }
}
