import { QUICK, type Repeats } from './repeat';
import type { Proxy } from './stage/proxies';
import { Stage } from './stage/stage';
import type { Scale, Side } from './stage/workload';

/** What one experiment measured: for each quantity, each contender's values. Infinity is a time beyond a limit. */
export class Samples {
  readonly #values = new Map<string, Map<string, number[]>>();

  add(quantity: string, contender: string, values: readonly number[]): void {
    const all = this.of(quantity);
    this.#values.set(quantity, all.set(contender, [...(all.get(contender) ?? []), ...values]));
  }

  of(quantity: string): Map<string, number[]> {
    return this.#values.get(quantity) ?? new Map<string, number[]>();
  }
}

export type Experiment = (session: Session, scale: Scale, samples: Samples) => Promise<void>;

/** What the experiments of one run share. */
export class Session {
  readonly #stages = new Map<Side, Stage>();

  constructor(
    readonly proxies: readonly Proxy[],
    readonly quick: boolean,
  ) {}

  repeats(full: Repeats): Repeats {
    return this.quick ? QUICK : full;
  }

  /** Started at its first use, and filled to this scale. */
  async stage(side: Side, scale: Scale): Promise<Stage> {
    const stage = this.#stages.get(side) ?? (await Stage.start(side));
    this.#stages.set(side, stage);
    await stage.fill(scale);
    return stage;
  }

  /** Fills the stages of all proxies at once, which is quicker than each at its turn. */
  async fill(scale: Scale): Promise<void> {
    await Promise.all(
      [...new Set(this.proxies.map(({ side }) => side))].map((side) => this.stage(side, scale)),
    );
  }

  /** A later experiment starts new ones. */
  async removeStages(): Promise<void> {
    await Promise.all([...this.#stages.values()].map(({ api }) => api.stop()));
    this.#stages.clear();
  }
}
