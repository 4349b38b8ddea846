import { EVENT_REFRESH_MS, EventRecorder } from '../kube/events';
import type { ObjectName } from '../kube/objects';
import type { Resource } from '../kube/resources';
import { WorkQueue } from '../kube/work-queue';
import type { Problem } from '../model/problem';
import type { ControllerContext } from './context';

export type InvolvedObject = ObjectName & { readonly uid: string };

type Pending = ReadonlyMap<string, { readonly problem: Problem; readonly dueAtMs: number }>;

/** Turns a reconciler's problems into Events, on a queue of its own so that they never hold up its real work. */
export class WarningEvents {
  readonly #resource: Resource;
  readonly #graceMs: number;
  readonly #recorder: EventRecorder;
  readonly #queue: WorkQueue;
  readonly #current = new Map<string, { readonly object: InvolvedObject; readonly pending: Pending }>();

  constructor(context: ControllerContext, name: string, resource: Resource) {
    this.#resource = resource;
    this.#graceMs = context.graceMs;
    this.#recorder = new EventRecorder(context, 'byway-controller');
    this.#queue = new WorkQueue(context, { name, concurrency: 2 });
  }

  /** Replaces all that is known to be wrong with the object at `key`. One that is gone has no problems. */
  set(
    key: string,
    object: InvolvedObject | undefined,
    problems: readonly (Problem | undefined)[] = [],
  ): void {
    const present = problems.filter((problem) => problem !== undefined);
    if (!object || present.length === 0) {
      this.#current.delete(key);
      return;
    }

    const earlier = this.#current.get(key)?.pending;
    const entries = present.map((problem) => {
      const identity = `${object.uid} ${problem.cause}`;
      const waitMs = problem.mayBeTransient ? this.#graceMs : 0;
      return [
        identity,
        { problem, dueAtMs: earlier?.get(identity)?.dueAtMs ?? performance.now() + waitMs },
      ] as const;
    });
    this.#current.set(key, { object, pending: new Map(entries) });
    this.#queue.add(key);
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#queue.run((key) => this.#report(key, signal), signal);
    this.#current.clear();
  }

  async #report(key: string, signal: AbortSignal): Promise<void> {
    const current = this.#current.get(key);
    if (!current) return;
    for (const { problem, dueAtMs } of current.pending.values()) {
      const waitMs = dueAtMs - performance.now();
      if (waitMs <= 0) await this.#recorder.warn(this.#resource, current.object, problem, signal);
      this.#queue.addAfter(key, waitMs > 0 ? Math.ceil(waitMs) : EVENT_REFRESH_MS);
    }
  }
}
