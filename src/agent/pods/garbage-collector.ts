import type { Counter } from 'prom-client';
import { WorkQueue } from '../../kube/work-queue';
import { CLEAN_ENVIRONMENT } from '../../linux/search-path';
import { collectGarbage } from '../../sandbox/garbage-collection';
import { describeFinding } from '../../sandbox/garbage-finding';
import type { AgentContext } from '../context';
import type { SandboxManager } from './sandbox-manager';

const PERIOD_MS = 60_000;
const RETRY_MS = 10_000;
/** Long enough for the DEL that is usually on its way. */
const SOON_MS = 2000;

/** Collects garbage at start, periodically, and soon after a sign of some. */
export class GarbageCollector {
  readonly #queue: WorkQueue;
  readonly #findings: Counter<'outcome'>;

  constructor(
    private readonly context: AgentContext,
    private readonly sandboxManager: SandboxManager,
  ) {
    this.#queue = new WorkQueue(context, { name: 'garbage', concurrency: 1 });
    this.#findings = context.metrics.counter('garbage_total', 'Records that garbage collection dealt with.', [
      'outcome',
    ]);
    for (const outcome of ['collected', 'failed']) this.#findings.inc({ outcome }, 0);
    sandboxManager.onChange(({ records }, gone) => {
      if (gone || records.some(({ phase }) => phase === 'deleting')) this.#queue.addAfter('all', SOON_MS);
    });
  }

  /** Needs no API server. */
  run(signal: AbortSignal): Promise<void> {
    this.#queue.add('all');
    return this.#queue.run((_key, running) => this.#collect(running), signal);
  }

  async #collect(signal: AbortSignal): Promise<void> {
    const { layout, hostRoot: root, log } = this.context;
    const findings = await collectGarbage(layout, { host: { env: CLEAN_ENVIRONMENT, root, signal } });
    for (const finding of findings) {
      const { outcome } = finding;
      this.#findings.inc({ outcome });
      // Its record was replaced, and the new one must be in memory before it can be lost.
      if (outcome === 'failed') this.sandboxManager.notice(finding.containerId);
      log[outcome === 'collected' || outcome === 'busy' ? 'info' : 'warn'](
        { outcome },
        `garbage: ${describeFinding(finding)}`,
      );
    }
    const unfinished = findings.some(({ outcome }) => outcome === 'failed' || outcome === 'busy');
    this.#queue.addAfter('all', unfinished ? RETRY_MS : PERIOD_MS);
  }
}
