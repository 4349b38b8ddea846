const REMEMBERED_RUNS = 3;

/**
 * What a repeated task costs, for pacing it. A run also counts its waits for a processor or a kernel lock, which say
 * nothing of the task, so the cost is the shortest of the last few.
 */
export class TaskCost {
  #durationsMs = Array<number>(REMEMBERED_RUNS).fill(0);

  get ms(): number {
    return Math.min(...this.#durationsMs);
  }

  note(durationMs: number): void {
    this.#durationsMs = [...this.#durationsMs.slice(1), durationMs];
  }
}
