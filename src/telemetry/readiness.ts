/** What `/readyz` reports. A daemon that has named no condition yet is still starting. */
export class Readiness {
  readonly #conditions = new Map<string, boolean>();

  set(condition: string, met: boolean): void {
    this.#conditions.set(condition, met);
  }

  unmet(): string[] {
    if (this.#conditions.size === 0) return ['start-up'];
    return [...this.#conditions].filter(([, met]) => !met).map(([condition]) => condition);
  }
}
