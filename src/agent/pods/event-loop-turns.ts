import { setImmediate } from 'node:timers/promises';

const MAX_TURN_MS = 50;

/** Programming is synchronous, so a long round must stop now and then to let a plugin be answered. */
export class EventLoopTurns {
  #current: { readonly startedAtMs: number; readonly ended: Promise<unknown> } | undefined;
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** For long work: resolves in a turn of the event loop that no other such work has, after what has arrived. */
  async alone(): Promise<void> {
    await (this.#lastTurn = this.#lastTurn.then(() => setImmediate()));
  }

  /** Resolves at once, unless the event loop has been kept waiting for that long. */
  async next(): Promise<void> {
    if (this.#current === undefined) {
      const ended = setImmediate().then(() => (this.#current = undefined));
      this.#current = { startedAtMs: performance.now(), ended };
    } else if (performance.now() - this.#current.startedAtMs > MAX_TURN_MS) {
      await this.#current.ended;
    }
  }
}
