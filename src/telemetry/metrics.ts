import { Counter, Gauge, Histogram, Registry } from 'prom-client';

const BUCKETS_SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

export interface QueueMetrics {
  synced(seconds: number): void;
  failed(): void;
}

export type Sample<L extends string> = readonly [labels: Partial<Record<L, string>>, value: number];

/** One process's Prometheus metrics. Names are given without their `byway_` prefix. */
export class Metrics {
  readonly registry = new Registry();
  readonly #depths = new Map<string, () => number>();
  readonly #syncTime = this.histogram('sync_duration_seconds', 'Time to reconcile one key.', ['queue']);
  readonly #failures = this.counter('sync_failures_total', 'Reconciles that failed.', ['queue']);
  readonly #depth = this.gauge('queue_depth', 'Keys that wait to be reconciled.', ['queue']);

  /** `collect` is called before each scrape. */
  counter<L extends string = never>(
    name: string,
    help: string,
    labelNames: readonly L[] = [],
    collect?: () => void,
  ): Counter<L> {
    return new Counter({ name: `byway_${name}`, help, labelNames, collect, registers: [this.registry] });
  }

  gauge<L extends string = never>(name: string, help: string, labelNames: readonly L[] = []): Gauge<L> {
    return new Gauge({ name: `byway_${name}`, help, labelNames, registers: [this.registry] });
  }

  /** A metric that is read at each scrape, so a series goes when its object does. Samples with equal labels add up. */
  sampled<L extends string>(
    type: 'gauge' | 'counter',
    name: string,
    help: string,
    labelNames: readonly L[],
    read: () => Iterable<Sample<L>>,
  ): void {
    const collect = (): void => {
      metric.reset();
      for (const [labels, value] of read()) metric.inc(labels, value);
    };
    const options = { name: `byway_${name}`, help, labelNames, collect, registers: [this.registry] };
    const metric = type === 'gauge' ? new Gauge(options) : new Counter(options);
  }

  /** For durations, in seconds. */
  histogram<L extends string = never>(
    name: string,
    help: string,
    labelNames: readonly L[] = [],
  ): Histogram<L> {
    return new Histogram({
      name: `byway_${name}`,
      help,
      labelNames,
      buckets: BUCKETS_SECONDS,
      registers: [this.registry],
    });
  }

  queue(queue: string, depth: () => number): QueueMetrics {
    this.#depths.set(queue, depth);
    this.#failures.inc({ queue }, 0);
    return {
      synced: (seconds) => this.#syncTime.observe({ queue }, seconds),
      failed: () => this.#failures.inc({ queue }),
    };
  }

  /** The text that Prometheus scrapes. */
  render(): Promise<string> {
    for (const [queue, depth] of this.#depths) this.#depth.set({ queue }, depth());
    return this.registry.metrics();
  }
}
