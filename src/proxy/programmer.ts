import type { Netns } from '../linux/netns';
import { listRoutes, type Route } from '../linux/rtnetlink/routes';
import type { Dataplane, DataplaneName } from './dataplane';
import { reusing } from './difference';
import {
  type AppliedStore,
  digestKeyOf,
  isSameDigest,
  type LastApplied,
  type SectionDigest,
  sectionDigestOf,
} from './last-applied';
import { replaceRoutes, updateRoutes } from './routes/apply';
import { findInUse, hasRetired, readSlotsInKernel, releaseUnused, retiresAny } from './routes/slots-in-use';
import { NO_SERVICES, plansOf, type Section, type SectionName } from './section';
import { dataplaneNamed } from './select-dataplane';
import { areSameSlots, type HeldSlot, heldSlotsOf } from './slots';
import { withPolicy } from './with-policy';

/** A pod's network namespace while its lock is held. */
export interface LockedNetns {
  readonly netns: Netns;
  readonly store: AppliedStore;
}

/** From the least work to the most. `found`: another writer had applied this very section. */
const METHODS = ['unchanged', 'found', 'difference', 'whole'] as const;
export type ApplyMethod = (typeof METHODS)[number];

export interface ApplyResult {
  /** The most that any section needed. */
  readonly how: ApplyMethod;
  readonly bySection: Readonly<Partial<Record<SectionName, ApplyMethod>>>;
  /** Those that were applied. */
  readonly sections: readonly Section[];
  /** What they were before, if that is known of all. */
  readonly before?: readonly Section[];
  /** Why some of the work is left undone, the first cause first. */
  readonly failures: readonly unknown[];
}

/** For a caller that has no use for a pod that is programmed in part. */
export function assertApplied({ failures = [] }: Partial<Pick<ApplyResult, 'failures'>>): void {
  if (failures.length > 0) throw failures[0];
}

export type Repair = 'rules' | 'routes';

/** Applies the desired state to one pod, section by section. Each goes by difference unless another has written it. */
export class Programmer {
  /** Only those that were applied without a failure. */
  readonly #applied = new Map<SectionName, { section: Section; digest: SectionDigest }>();
  /** The data plane's generation if nobody else has changed any rule since ours were last known to be right. */
  #generation: number | undefined;
  /** As last written, which outlives a lock file that is lost. */
  #slots: readonly HeldSlot[] | undefined;
  /** Those whose last change failed. What they have in the kernel is left alone. */
  #failed: readonly Section[] = [];
  /** Another data plane's rules may be there, and nothing has yet been able to look. */
  #isRemovalDue = false;
  #hasRetired = false;
  /** Connections are being listed, and nothing has been retired since that began. */
  #isListingCurrent = false;

  private readonly dataplane: Dataplane;

  constructor(dataplane: Dataplane) {
    this.dataplane = withPolicy(dataplane);
  }

  get sections(): Section[] {
    return Array.from(this.#applied.values(), ({ section }) => section);
  }

  /** Whether the last repair found plans or routes that stay only for open connections. */
  get hasRetired(): boolean {
    return this.#hasRetired;
  }

  /** Whether what anyone last applied to the pod is still ours. */
  wroteLast(store: AppliedStore): boolean {
    return this.#isOurs(store.readApplied());
  }

  /** The slots that the next desired state must respect. */
  heldSlots({ netns, store }: LockedNetns): readonly HeldSlot[] {
    const listed = this.wroteLast(store) ? undefined : store.readSlots();
    return listed ?? this.#slots ?? readSlotsInKernel(netns);
  }

  /** A section that fails doesn't keep the others from being applied. The result has its error. */
  async apply(pod: LockedNetns, desired: readonly Section[]): Promise<ApplyResult> {
    const stored = pod.store.readApplied();
    const isOurs = this.#isOurs(stored);
    const before = this.sections;
    const sections = desired.map((section) => {
      const old = this.#applied.get(section.name)?.section;
      return old ? reusing(old, section) : section;
    });
    const unchanged = sections.every((section) => before.includes(section));
    if (isOurs && unchanged && !this.#isRemovalDue)
      return { how: 'unchanged', bySection: {}, sections, before, failures: [] };

    // First, so that no connection ever carries a mark that the file doesn't list.
    const slots = heldSlotsOf(plansOf(sections));
    if (!isOurs || !areSameSlots(slots, this.#slots)) pod.store.writeSlots(slots);
    this.#slots = slots;

    const { bySection, failures } = await this.#applySections(pod, sections, stored);
    const how = METHODS.findLast((method) => Object.values(bySection).includes(method)) ?? 'unchanged';
    const applied = sections.filter(({ name }) => name in bySection);
    const known = isOurs && how !== 'whole' ? before : undefined;
    this.#isListingCurrent &&= !retiresAny(known, applied);
    return { how, bySection, failures, sections: applied, before: known };
  }

  /** Compares the kernel with what was last applied, and repairs the sections that differ. Says what had been changed. */
  async repair(pod: LockedNetns, presentRoutes?: readonly Route[]): Promise<Repair[]> {
    if (this.#applied.size === 0) return [];
    const { netns } = pod;
    const hadBrokenRules = await this.#repairRules(pod);
    const routes = (hadBrokenRules ? undefined : presentRoutes) ?? listRoutes(netns);
    const { sections } = this;
    const replaced = sections.map((section) =>
      replaceRoutes(netns, section, [...except(sections, section), ...this.#failed], routes),
    );
    this.#hasRetired = hasRetired(sections, routes);
    return hadBrokenRules ? ['rules'] : replaced.includes(true) ? ['routes'] : [];
  }

  /**
   * Takes out the retired plans and routes that no connection uses any more. Listing connections can take seconds, so
   * changes go on meanwhile, and only the rest runs `whileLocked`. If one of them retires more, this does nothing.
   */
  async releaseRetired(
    netns: Netns,
    whileLocked: (work: (pod: LockedNetns) => Promise<void>) => Promise<unknown>,
  ): Promise<void> {
    this.#isListingCurrent = true;
    try {
      const inUse = await findInUse(netns);
      await whileLocked(async (pod) => {
        if (!this.#isListingCurrent || this.#failed.length > 0 || !this.wroteLast(pod.store)) return;
        const { sections } = this;
        const kept = releaseUnused(pod.netns, sections, inUse);
        if (kept !== sections) assertApplied(await this.apply(pod, kept));
      });
    } finally {
      this.#isListingCurrent = false;
    }
  }

  #isOurs({ dataplanes, digests }: LastApplied): boolean {
    return (
      this.#applied.size > 0 &&
      dataplanes[0] === this.dataplane.name &&
      [...this.#applied.values()].every(({ section, digest }) =>
        isSameDigest(digests[digestKeyOf(section)], digest),
      )
    );
  }

  async #repairRules(pod: LockedNetns): Promise<boolean> {
    const { dataplane, sections } = this;
    const generation = dataplane.generation?.(pod.netns);
    if (generation === undefined || generation !== this.#generation) {
      const names = sections.map(({ name }) => name);
      const present = await dataplane.readDigests(pod.netns, names, { inPlace: true });
      this.#generation = generation;
      const broken = sections.filter((section, index) => present[index] !== dataplane.digestOf(section));
      if (broken.length > 0) {
        const stored = pod.store.readApplied();
        const unknown = Object.fromEntries(broken.map((section) => [digestKeyOf(section), undefined]));
        const digests = { ...stored.digests, ...unknown };
        assertApplied(await this.#applySections(pod, sections, { ...stored, digests }));
        return true;
      }
    }
    this.#advance(dataplane.checkAffinity?.(pod.netns, sections) ?? 0);
    return false;
  }

  async #applySections(
    { netns, store }: LockedNetns,
    sections: readonly Section[],
    stored: LastApplied,
  ): Promise<Pick<ApplyResult, 'bySection' | 'failures'>> {
    const { dataplane } = this;
    const digests = stored.dataplanes[0] === dataplane.name ? { ...stored.digests } : {};
    let remnants = stored.dataplanes.filter((name) => name !== dataplane.name);
    const save = (): void => store.writeApplied({ dataplanes: [dataplane.name, ...remnants], digests });
    // With nothing known, every section is about to be written whole.
    if (sections.every((section) => !digests[digestKeyOf(section)]))
      this.#generation = dataplane.generation?.(netns);

    const methods: Partial<Record<SectionName, ApplyMethod>> = {};
    const failures: unknown[] = [];
    this.#failed = this.#failed.filter(({ name }) => !sections.some((section) => section.name === name));
    for (const section of sections) {
      const key = digestKeyOf(section);
      const [present, others] = [digests[key], [...except(sections, section), ...this.#failed]];
      digests[key] = undefined;
      try {
        const last = this.#applied.get(section.name);
        const digest = last?.section === section ? last.digest : sectionDigestOf(dataplane, section);
        let method = await this.#applyInPart(netns, section, others, present, digest);
        if (method === undefined) {
          save();
          // Rules before routes, or a packet could be tracked untranslated.
          this.#advance(await dataplane.apply(netns, undefined, section));
          replaceRoutes(netns, section, others);
          method = 'whole';
        }
        methods[section.name] = method;
        digests[key] = digest;
        this.#applied.set(section.name, { section, digest });
      } catch (error) {
        this.#applied.delete(section.name);
        this.#generation = undefined;
        this.#failed = [...this.#failed, section];
        failures.push(error);
      }
    }
    this.#isRemovalDue ||= Object.values(methods).some((how) => how === 'whole' || how === 'found');
    try {
      // Only once all sections are there, or connections would lose their translation in between.
      if (this.#isRemovalDue && this.#failed.length === 0) {
        remnants = await removeRulesOf(netns, remnants);
        this.#isRemovalDue = false;
      }
    } catch (error) {
      failures.push(error);
    }
    save();
    return { bySection: methods, failures };
  }

  /** Gives `undefined` if the section must be applied whole. `present` is the digest of what the kernel has. */
  async #applyInPart(
    netns: Netns,
    section: Section,
    others: readonly Section[],
    present: SectionDigest | undefined,
    wanted: SectionDigest,
  ): Promise<ApplyMethod | undefined> {
    const last = this.#applied.get(section.name);
    if (last === undefined || !isSameDigest(last.digest, present)) {
      if (!isSameDigest(wanted, present)) return undefined;
      this.#generation = undefined;
      return 'found';
    }
    if (last.section === section) return 'unchanged';
    if (this.dataplane.hasRoom?.(last.section, section) === false) return undefined;
    try {
      this.#advance(await this.dataplane.apply(netns, last.section, section));
      updateRoutes(netns, last.section, section, others);
      return 'difference';
    } catch {
      // A map is full, or something was removed behind our back. A whole apply repairs both, or says why not.
      return undefined;
    }
  }

  #advance(commits: number): void {
    if (this.#generation !== undefined) this.#generation += commits;
  }
}

function except(sections: readonly Section[], section: Section): Section[] {
  return sections.filter((other) => other !== section);
}

/** Gives those whose rules stay, for a writer that has their programs to remove. */
async function removeRulesOf(netns: Netns, names: readonly DataplaneName[]): Promise<DataplaneName[]> {
  const left: DataplaneName[] = [];
  for (const name of names) {
    const other = await dataplaneNamed(name);
    if (!(await other.isUsable(netns))) left.push(name);
    else for (const section of NO_SERVICES) await other.apply(netns, undefined, section);
  }
  return left;
}
