/** Comparing a pod's rules and routes with its desired state, for CHECK and `byway doctor`. It changes nothing. */
import type { Netns } from '../linux/netns';
import type { SandboxRecord } from '../model/sandbox-record';
import { desiredState } from '../proxy/desired-state';
import { addDigests, EMPTY_DIGEST } from '../proxy/digest';
import { type AppliedStore, digestKeyOf, isSameDigest, sectionDigestOf } from '../proxy/last-applied';
import { readTopology } from '../proxy/links/topology';
import { readRoutesDigest } from '../proxy/routes/apply';
import { readSlotsInKernel } from '../proxy/routes/slots-in-use';
import { NOTHING, plansOf, type SectionName } from '../proxy/section';
import { dataplaneNamed } from '../proxy/select-dataplane';
import { UnusableFile } from '../state/files';
import type { Snapshot } from '../state/snapshot';

export interface Comparison {
  /** What is neither as desired nor as it was last applied, as sentences. */
  readonly broken: readonly string[];
  /** The sections that are as they were applied, but from another view than this one. Empty if anything is broken. */
  readonly outdated: readonly SectionName[];
  /** It has no rules at all, and should. */
  readonly isUnprogrammed: boolean;
  /** Tells two looks at the same difference from two differences. */
  readonly fingerprint: string;
}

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
  const sections = desired ?? NOTHING;
  const dataplane = await dataplaneNamed(
    dataplanes[0] ?? unlessUnusable(() => snapshot.node?.backend) ?? 'nftables',
  );
  const applied = sections.map((section) => digests[digestKeyOf(section)]);
  const wanted = desired?.map((section) => sectionDigestOf(dataplane, section)) ?? applied;

  // Rules of the agent's flavour can't be read on a node that lacks its programs.
  const rules = (await dataplane.isUsable(netns))
    ? await dataplane.readDigests(
        netns,
        sections.map(({ name }) => name),
      )
    : applied.map((digest) => digest?.rules);
  const routes = readRoutesDigest(netns);
  const hasRoutesOf = (all: typeof applied): boolean =>
    routes === all.reduce((sum, digest) => addDigests(sum, digest?.routes ?? NaN), EMPTY_DIGEST);

  const differing = sections.filter((_, at) => rules[at] !== wanted[at]?.rules);
  const result = {
    broken: [],
    outdated: [],
    isUnprogrammed: false,
    fingerprint: JSON.stringify([rules, wanted]),
  };
  if (differing.length === 0 && hasRoutesOf(wanted)) return result;
  if (dataplanes.length === 0) return { ...result, isUnprogrammed: plansOf(sections).length > 0 };
  if (applied.includes(undefined))
    return { ...result, broken: ["the last change to the Services' rules did not finish"] };

  const broken = [
    ...(rules.every((digest, at) => digest === applied[at]?.rules)
      ? []
      : [`the Services' ${dataplane.name} rules were removed or changed`]),
    ...(hasRoutesOf(applied) ? [] : ["the Services' routes were removed or changed"]),
  ];
  const outdated = sections.filter((_, at) => !isSameDigest(applied[at], wanted[at])).map(({ name }) => name);
  return { ...result, broken, outdated: broken.length > 0 ? [] : outdated };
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
