/** Allows a burst, and then one action in each period. */
export class TokenBucket {
  /** When it will be full again. */
  #fullAtMs = 0;

  constructor(
    private readonly burst: number,
    private readonly periodMs: number,
  ) {}

  /** How long it is until the next action is allowed. */
  get waitMs(): number {
    return Math.max(0, this.#fullAtMs - (this.burst - 1) * this.periodMs - performance.now());
  }

  take(tokens = 1): void {
    this.#fullAtMs = Math.max(this.#fullAtMs, performance.now()) + tokens * this.periodMs;
  }
}
