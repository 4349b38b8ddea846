import { untilAborted } from '../../kube/loops';
import type { Metrics, Sample } from '../../telemetry/metrics';

/** Gauges about the cluster's objects. Only the leader has samples, so that a sum counts each object once. */
export class LeaderGauges {
  #isLeading = false;

  constructor(private readonly metrics: Metrics) {}

  add<L extends string>(
    name: string,
    help: string,
    labelNames: readonly L[],
    read: () => Iterable<Sample<L>>,
  ): void {
    this.metrics.sampled('gauge', name, help, labelNames, () => (this.#isLeading ? read() : []));
  }

  async run(term: AbortSignal): Promise<void> {
    this.#isLeading = true;
    await untilAborted(term);
    this.#isLeading = false;
  }
}
