import { describeError } from '../../src/model/errors';

/** What a run has done, and what it has found. */
export class Journal {
  readonly violations: string[] = [];
  readonly #counts = new Map<string, number>();
  readonly #startedAtMs = performance.now();

  get minutes(): number {
    return (performance.now() - this.#startedAtMs) / 60_000;
  }

  get clock(): string {
    const seconds = Math.floor(this.minutes * 60);
    return [Math.floor(seconds / 60), seconds % 60].map((part) => `${part}`.padStart(2, '0')).join(':');
  }

  say(text: string): void {
    console.log(`${this.clock}  ${text}`);
  }

  count(what: string, more = 1): void {
    this.#counts.set(what, (this.#counts.get(what) ?? 0) + more);
  }

  violation(text: string): void {
    // The daemons' logs go by the time of day.
    this.violations.push(`${this.clock} (${new Date().toISOString()})  ${text}`);
    this.say(`VIOLATION: ${text}`);
  }

  /** Notes a failure of `check`, and lets the run go on. */
  async expect(what: string, check: () => unknown): Promise<void> {
    try {
      await check();
    } catch (error) {
      this.violation(`${what}: ${describeError(error)}`);
    }
  }

  summary(): string[] {
    return [...this.#counts].sort().map(([what, count]) => `${`${count}`.padStart(8)}  ${what}`);
  }
}
