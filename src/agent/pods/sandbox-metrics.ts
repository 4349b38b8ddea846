import type { Counter, Gauge, Histogram } from 'prom-client';
import type { Repair } from '../../proxy/programmer';
import type { AgentContext } from '../context';
import { estimateRulesBytes } from './rules-memory';
import type { Sandbox, SyncResult } from './sandbox';

export class SandboxMetrics {
  readonly #delay: Histogram;
  readonly #applies: Counter<'how'>;
  readonly #repairs: Counter<'what'>;
  readonly #flows: Counter;
  readonly #pods: Gauge;

  constructor({ metrics, dataplane }: AgentContext, sandboxes: () => readonly Sandbox[]) {
    this.#delay = metrics.histogram(
      'programming_duration_seconds',
      "Time from the news of a slice's or Service's change until a pod has it.",
    );
    this.#applies = metrics.counter('applies_total', 'Plans applied to pods, whole or by difference.', [
      'how',
    ]);
    this.#repairs = metrics.counter('repairs_total', 'Times that rules or routes had to be restored.', [
      'what',
    ]);
    for (const what of ['rules', 'routes']) this.#repairs.inc({ what }, 0);
    this.#flows = metrics.counter(
      'flows_purged_total',
      'UDP flows and unfinished handshakes forgotten because their backend left.',
    );
    this.#pods = metrics.gauge('pods', 'Sandboxes that the agent keeps.');
    metrics.sampled(
      'gauge',
      'rules_memory_bytes',
      "An estimate of the kernel's memory for the rules and routes in this node's pods.",
      [],
      () =>
        sandboxes()
          .filter(({ netns }) => netns !== undefined)
          .map(({ sections }) => [{}, estimateRulesBytes(dataplane.name, sections)]),
    );
  }

  synced({ outcome }: SyncResult, changedAtMs: number | undefined, pods: number): void {
    this.#pods.set(pods);
    if (changedAtMs !== undefined) this.#delay.observe((performance.now() - changedAtMs) / 1000);
    if (outcome === 'whole' || (outcome === 'difference' && changedAtMs !== undefined))
      this.#applies.inc({ how: outcome });
  }

  repaired(parts: readonly Repair[]): void {
    for (const what of parts) this.#repairs.inc({ what });
  }

  purged(flows: number): void {
    this.#flows.inc(flows);
  }
}
