import type { Netns } from '../linux/netns';
import { listRoutes, type Route } from '../linux/rtnetlink/routes';
import { familyOf } from '../model/net/address';
import type { ApplyOptions, Dataplane, DataplaneName } from './dataplane';
import { dataplaneNamed } from './select-dataplane';
import { EMPTY_PLAN, type NetworkPlan, type Plan, sameLayout } from './services/plan';
import { readSlotsInKernel, readUsage } from './retired-slots';
import { isRetired, releaseRoutes } from './routes/retired-routes';
import { replaceRoutes, routesDigestOf, updateRoutes } from './routes/apply';
import { type HeldSlot, heldSlotsOf } from './slots';
import { heldSlotsText, readHeldSlots, writeHeldSlots } from '../state/held-slots';
import type { FileLock } from '../state/lock';
import { parseStamp, readStampText, stampText, writeStampText } from '../state/last-applied';

/** A sandbox that is open and locked. */
export interface Target extends ApplyOptions {
  readonly netns: Netns;
  readonly lock: Pick<FileLock, 'fd'>;
}

export interface Applied {
  /** `found`: another writer had applied this very plan. */
  readonly how: 'found' | 'whole' | 'difference';
  /** The plan that a difference was from. */
  readonly before?: Plan;
}

/** Applies plans to one sandbox, by difference for as long as nobody else writes to it. */
export class Programmer {
  #last: { plan: Plan; stamp: string; remnants: readonly DataplaneName[] } | undefined;
  /** The back end's generation if nobody else has changed any rule since ours were last known to be right. */
  #generation: number | undefined;
  /** As last written, which outlives a lock file that is lost. */
  #slots: { held: readonly HeldSlot[]; text: string } | undefined;

  constructor(private readonly dataplane: Dataplane) {}

  /** Whether the last plan that anyone applied to the sandbox is still ours. */
  wroteLast(lock: Target['lock']): boolean {
    return this.#last?.stamp === readStampText(lock);
  }

  /** The slots that the next plan must respect. */
  heldSlots({ netns, lock }: Target): readonly HeldSlot[] {
    const listed = this.wroteLast(lock) ? undefined : readHeldSlots(lock);
    return listed ?? this.#slots?.held ?? readSlotsInKernel(netns);
  }

  async apply(target: Target, wanted: Plan): Promise<Applied> {
    const last = this.#last;
    this.#last = undefined; // Stays unknown if anything throws, which makes the next apply whole.
    const present = readStampText(target.lock);
    let remnants = last?.remnants ?? [];
    // First, so that no connection ever carries a mark that the file doesn't list.
    const held = heldSlotsOf(wanted);
    const text = heldSlotsText(held);
    if (text !== this.#slots?.text || last?.stamp !== present) writeHeldSlots(target.lock, text);
    this.#slots = { held, text };

    let applied: Applied;
    if (
      last?.stamp === present &&
      sameLayout(last.plan, wanted) &&
      (await this.#tryDifference(target, last.plan, wanted))
    ) {
      applied = { how: 'difference', before: last.plan };
    } else if (last === undefined && present === this.#stampOf(wanted, [])) {
      applied = { how: 'found' };
      this.#generation = undefined;
    } else {
      remnants = await this.#applyWhole(target, wanted);
      applied = { how: 'whole' };
    }
    const stamp = this.#stampOf(wanted, remnants);
    if (applied.how === 'whole' || stamp !== present) writeStampText(target.lock, stamp);
    this.#last = { plan: wanted, stamp, remnants };
    return applied;
  }

  /**
   * Compares the kernel with the plan last applied, and mends it. Says what had been changed. Also takes out
   * the retired paths and routes that no connection uses any more.
   */
  async repair(target: Target, presentRoutes?: readonly Route[]): Promise<('rules' | 'routes')[]> {
    if (this.#last === undefined) return [];
    const routes = presentRoutes ?? listRoutes(target.netns);
    const repaired = await this.#mend(target, routes);
    await this.#release(target, routes);
    return repaired;
  }

  async #release(target: Target, routes: readonly Route[]): Promise<void> {
    const paths = this.#last?.plan.paths ?? [];
    if (!paths.some(({ retired }) => retired) && !routes.some(isRetired)) return;
    const { hasPath, addresses } = await readUsage(target.netns);
    const needed = releaseRoutes(target.netns, routes, addresses);
    const hasRoute = ({ family, uplink }: NetworkPlan): boolean =>
      needed.some(
        ({ destination, linkIndex }) =>
          familyOf(destination.address) === family && uplink.links.some(({ index }) => index === linkIndex),
      );
    const kept = paths.filter((path) => !path.retired || hasPath(path) || hasRoute(path));
    if (kept.length < paths.length) await this.apply(target, { paths: kept });
  }

  async #mend(target: Target, routes: readonly Route[]): Promise<('rules' | 'routes')[]> {
    const last = this.#last;
    if (last === undefined) return [];
    const { dataplane } = this;
    const generation = dataplane.generation?.(target.netns);
    if (generation === undefined || generation !== this.#generation) {
      if ((await dataplane.readDigest(target.netns, { inPlace: true })) !== dataplane.digestOf(last.plan)) {
        this.#last = undefined;
        await this.#applyWhole(target, last.plan);
        writeStampText(target.lock, last.stamp);
        this.#last = last;
        return ['rules'];
      }
      this.#generation = generation;
    }
    const commits = dataplane.checkAffinity?.(target.netns, last.plan) ?? 0;
    if (this.#generation !== undefined) this.#generation += commits;
    return replaceRoutes(target.netns, last.plan, routes) ? ['routes'] : [];
  }

  #stampOf(plan: Plan, remnants: readonly DataplaneName[]): string {
    const { dataplane } = this;
    const dataplanes = [dataplane.name, ...remnants];
    return stampText({ dataplanes, rules: dataplane.digestOf(plan), routes: routesDigestOf(plan) });
  }

  async #tryDifference({ netns }: Target, before: Plan, wanted: Plan): Promise<boolean> {
    if (this.dataplane.hasRoom?.(before, wanted) === false) return false;
    try {
      const commits = await this.dataplane.apply(netns, before, wanted);
      if (this.#generation !== undefined) this.#generation += commits;
      updateRoutes(netns, before, wanted);
      return true;
    } catch {
      // A map is full, or something was removed behind our back. A whole apply mends both, or says why not.
      return false;
    }
  }

  /** Gives the earlier back ends whose rules stay, for a writer that has their programs to remove. */
  async #applyWhole({ netns, lock, piecemeal }: Target, wanted: Plan): Promise<DataplaneName[]> {
    const { dataplane } = this;
    const others = parseStamp(readStampText(lock)).dataplanes.filter((name) => name !== dataplane.name);
    writeStampText(lock, stampText({ dataplanes: [dataplane.name, ...others] }));
    const generation = dataplane.generation?.(netns);
    this.#generation = undefined;

    // Rules before routes, or a packet could be tracked untranslated. New rules before the old ones go,
    // or connections would lose their translation in between.
    const commits = await dataplane.apply(netns, undefined, wanted, { piecemeal });
    const remnants: DataplaneName[] = [];
    for (const name of others) {
      const other = await dataplaneNamed(name);
      if (await other.isUsable(netns)) await other.apply(netns, undefined, EMPTY_PLAN);
      else remnants.push(name);
    }
    replaceRoutes(netns, wanted);
    if (generation !== undefined) this.#generation = generation + commits;
    return remnants;
  }
}
