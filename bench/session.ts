import { QUICK, type Repeats } from './repeat';
import type { Proxy } from './cluster/proxies';
import { BenchCluster } from './cluster/cluster';
import type { Scale, Side } from './cluster/workload';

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
  readonly #clusters = new Map<Side, BenchCluster>();

  constructor(
    readonly proxies: readonly Proxy[],
    readonly quick: boolean,
  ) {}

  repeats(full: Repeats): Repeats {
    return this.quick ? QUICK : full;
  }

  /** Started at its first use, and filled to this scale. */
  async cluster(side: Side, scale: Scale): Promise<BenchCluster> {
    const cluster = this.#clusters.get(side) ?? (await BenchCluster.start(side));
    this.#clusters.set(side, cluster);
    await cluster.fill(scale);
    return cluster;
  }

  /** Fills the clusters of all proxies at once, which is quicker than each at its turn. */
  async fill(scale: Scale): Promise<void> {
    await Promise.all(
      [...new Set(this.proxies.map(({ side }) => side))].map((side) => this.cluster(side, scale)),
    );
  }

  /** A later experiment starts new ones. */
  async stopClusters(): Promise<void> {
    await Promise.all([...this.#clusters.values()].map(({ api }) => api.stop()));
    this.#clusters.clear();
  }
}
