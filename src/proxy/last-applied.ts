/** What the plugin and the agent tell each other, and their later selves, of a pod's rules. */
import type { Dataplane, DataplaneName } from './dataplane';
import type { Digest } from './digest';
import { routesDigestOf } from './routes/apply';
import type { Section, SectionName } from './section';
import type { HeldSlot } from './slots';

export interface SectionDigest {
  readonly rules: Digest;
  readonly routes: Digest;
}

export interface LastApplied {
  /** Every data plane that may have rules in the namespace. The digests are the first one's. */
  readonly dataplanes: readonly DataplaneName[];
  /**
   * A section's is absent while it is applied whole, and after that failed. A pod has Services or is a gateway, so
   * `services` stands for both.
   */
  readonly digests: Readonly<Partial<Record<DigestKey, SectionDigest>>>;
}

type DigestKey = Exclude<SectionName, 'gateway'>;

export const NEVER_APPLIED: LastApplied = { dataplanes: [], digests: {} };

export function digestKeyOf({ name }: Section): DigestKey {
  return name === 'gateway' ? 'services' : name;
}

export function sectionDigestOf(dataplane: Dataplane, section: Section): SectionDigest {
  return { rules: dataplane.digestOf(section), routes: routesDigestOf(section) };
}

export function isSameDigest(a: SectionDigest | undefined, b: SectionDigest | undefined): boolean {
  return a !== undefined && a.rules === b?.rules && a.routes === b.routes;
}

/** Where that is kept: the container's lock file. */
export interface AppliedStore {
  readApplied(): LastApplied;
  writeApplied(applied: LastApplied): void;
  /** Gives `undefined` for a list that is absent or damaged. */
  readSlots(): HeldSlot[] | undefined;
  writeSlots(slots: readonly HeldSlot[]): void;
}
