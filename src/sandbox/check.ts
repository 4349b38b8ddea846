/** Comparing a pod's rules and routes with its desired state, for CHECK and `byway doctor`. It changes nothing. */
import type { Netns } from '../linux/netns';
import type { SandboxRecord } from '../model/sandbox-record';
import type { Dataplane } from '../proxy/dataplane';
import { desiredState, gatewayPodOf } from '../proxy/desired-state';
import { addDigests } from '../proxy/digest';
import {
  type AppliedStore,
  digestKeyOf,
  isSameDigest,
  type SectionDigest,
  sectionDigestOf,
} from '../proxy/last-applied';
import { readTopology } from '../proxy/links/topology';
import { readRoutesDigest } from '../proxy/routes/apply';
import { readSlotsInKernel } from '../proxy/routes/slots-in-use';
import { isEmpty, NOTHING, type Section, type SectionName } from '../proxy/section';
import { dataplaneNamed } from '../proxy/select-dataplane';
import { withPolicy } from '../proxy/with-policy';
import { UnusableFile } from '../state/files';
import type { Snapshot } from '../state/snapshot';

export interface Comparison {
  /** What is neither as desired nor as it was last applied, as sentences. */
  readonly broken: readonly string[];
  /** The sections that are as they were applied, but from another view than this one. Empty if anything is broken. */
  readonly outdated: readonly SectionName[];
  /** It has no rules at all, and should. */
  readonly isUnprogrammed: boolean;
  /** The same at a second look if those sections are outdated in the same way. */
  readonly fingerprint?: string;
}

const EMPTY_GATEWAY: readonly Section[] = [{ name: 'gateway', plans: [] }];
const AS_DESIRED: Comparison = { broken: [], outdated: [], isUnprogrammed: false };

export async function checkSandbox(
  netns: Netns,
  store: Pick<AppliedStore, 'readApplied' | 'readSlots'>,
  records: readonly SandboxRecord[],
  snapshot: Snapshot,
): Promise<Comparison> {
  const { dataplanes, digests } = store.readApplied();
  const held = store.readSlots() ?? readSlotsInKernel(netns);
  const desired = unlessUnusable(
    () => snapshot.node && desiredState(records, readTopology(netns), snapshot, held),
  );
  const sections = desired ?? (gatewayPodOf(records) ? EMPTY_GATEWAY : NOTHING);
  const applied = sections.map((section) => digests[digestKeyOf(section)]);
  if (dataplanes.length > 0 && applied.includes(undefined))
    return { ...AS_DESIRED, broken: ["the last change to the Services' rules did not finish"] };

  // Without a lock file, which the agent writes again, the rules may be there all the same.
  const name = dataplanes[0] ?? (isEmpty(sections) ? undefined : snapshot.node?.backend);
  if (name === undefined) return AS_DESIRED;
  const dataplane = withPolicy(await dataplaneNamed(name));
  const differencesFrom = await readKernel(netns, dataplane, sections);
  const wanted = desired?.map((section) => sectionDigestOf(dataplane, section)) ?? applied;
  const outdated = sections
    .filter((_, at) => !isSameDigest(applied[at], wanted[at]))
    .map((section) => section.name);
  if (differencesFrom(wanted).length === 0) return AS_DESIRED;
  if (dataplanes.length === 0) return { ...AS_DESIRED, isUnprogrammed: true };

  const broken = differencesFrom(applied);
  if (broken.length > 0) return { ...AS_DESIRED, broken };
  return { ...AS_DESIRED, outdated, fingerprint: JSON.stringify([applied, wanted]) };
}

/** Gives a function that says how the kernel differs from a digest for each of these sections. */
async function readKernel(
  netns: Netns,
  dataplane: Dataplane,
  sections: readonly Section[],
): Promise<(digests: readonly (SectionDigest | undefined)[]) => string[]> {
  // Rules of the agent's flavour can't be read on a node that lacks its programs.
  const isUsable = await dataplane.isUsable(netns);
  const names = sections.map(({ name }) => name);
  const readable = names.filter((name) => isUsable || name === 'policy');
  const rules = await dataplane.readDigests(netns, readable);
  const routes = readRoutesDigest(netns);
  const changed = (name: SectionName): string =>
    `${name === 'policy' ? "the network policies'" : `the Services' ${dataplane.name}`} rules were removed or changed`;
  return (digests) => [
    ...new Set(readable.filter((name, at) => rules[at] !== digests[names.indexOf(name)]?.rules).map(changed)),
    ...(routes === digests.map((digest) => digest?.routes ?? NaN).reduce(addDigests)
      ? []
      : ["the Services' routes were removed or changed"]),
  ];
}

/** A pod is not at fault for a lost or damaged snapshot, which has a check of its own. */
function unlessUnusable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UnusableFile) return undefined;
    throw error;
  }
}
