import { EVENT_REFRESH_MS, EventRecorder } from '../kube/events';
import type { ObjectName } from '../kube/objects';
import type { Resource } from '../kube/resources';
import { WorkQueue } from '../kube/work-queue';
import type { Problem } from '../model/problem';
import type { Context } from './context';

export interface Findings {
  readonly object: ObjectName & { readonly uid: string };
  /** Reported at once. */
  readonly problems: readonly Problem[];
  /** Reported if they outlast the grace period, as objects applied together arrive in any order. */
  readonly suspicions: readonly Problem[];
}

type Pending = ReadonlyMap<string, { readonly problem: Problem; readonly dueAtMs: number }>;

/** Turns a reconciler's findings into Events, on a queue of its own so that they never hold up its real work. */
export class Warnings {
  readonly #resource: Resource;
  readonly #graceMs: number;
  readonly #recorder: EventRecorder;
  readonly #queue: WorkQueue;
  readonly #standing = new Map<string, { readonly object: Findings['object']; readonly pending: Pending }>();

  constructor(context: Context, name: string, resource: Resource) {
    this.#resource = resource;
    this.#graceMs = context.graceMs;
    this.#recorder = new EventRecorder(context, 'byway-controller');
    this.#queue = new WorkQueue(context, { name, concurrency: 2 });
  }

  /** Replaces all that is known to be wrong with the object at `key`. */
  set(key: string, findings: Findings | undefined): void {
    if (!findings || findings.problems.length + findings.suspicions.length === 0) {
      this.#standing.delete(key);
      return;
    }
    const { object, problems, suspicions } = findings;
    const earlier = this.#standing.get(key)?.pending;
    const entries = [...problems, ...suspicions].map((problem, index) => {
      const identity = `${object.uid} ${problem.cause}`;
      const waitMs = index < problems.length ? 0 : this.#graceMs;
      return [
        identity,
        { problem, dueAtMs: earlier?.get(identity)?.dueAtMs ?? performance.now() + waitMs },
      ] as const;
    });
    this.#standing.set(key, { object, pending: new Map(entries) });
    this.#queue.add(key);
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#queue.run((key) => this.#report(key, signal), signal);
    this.#standing.clear();
  }

  async #report(key: string, signal: AbortSignal): Promise<void> {
    const standing = this.#standing.get(key);
    if (!standing) return;
    for (const { problem, dueAtMs } of standing.pending.values()) {
      const waitMs = dueAtMs - performance.now();
      if (waitMs <= 0) await this.#recorder.warn(this.#resource, standing.object, problem, signal);
      this.#queue.addAfter(key, waitMs > 0 ? Math.ceil(waitMs) : EVENT_REFRESH_MS);
    }
  }
}
