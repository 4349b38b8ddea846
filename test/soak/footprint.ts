import { readdirSync, readFileSync } from 'node:fs';
import type { BywayDaemon } from '../lab/byway';
import { nameOf } from './faults';
import type { Journal } from './journal';

/** How far each may rise. V8 sizes its heap in steps, and up to 16 idle connections to the API server are kept. */
const ALLOWED_RISE = { MiB: 16, descriptors: 16 };
/** A younger process is still filling its heap and its pool of connections. */
const LEAST_SECONDS = 300;
type Sample = Record<keyof typeof ALLOWED_RISE, number>;

/** One daemon's resident memory and open descriptors, since it last started. */
export class Footprint {
  #process = '';
  #samples: Sample[] = [];

  constructor(readonly daemon: BywayDaemon) {}

  /** To be called once a second. */
  sample(): void {
    const { procPath } = this.daemon;
    if (procPath !== this.#process) [this.#process, this.#samples] = [procPath, []];
    try {
      const kiB = /VmRSS:\s+(\d+)/.exec(readFileSync(`${procPath}/status`, 'utf8'))?.[1];
      if (kiB)
        this.#samples.push({ MiB: Number(kiB) / 1024, descriptors: readdirSync(`${procPath}/fd`).length });
    } catch (error) {
      if (this.daemon.isRunning) throw error;
    }
  }

  /** Compares the floor of the last third of its life with that of the second. The first is for warming up. */
  judge(journal: Journal): string {
    const third = Math.ceil(this.#samples.length / 3);
    const isWarm = this.#samples.length >= LEAST_SECONDS;
    const parts = (['MiB', 'descriptors'] as const).map((unit) => {
      const [before, after] = [this.#samples.slice(third, 2 * third), this.#samples.slice(-third)].map(
        (samples) => Math.round(Math.min(...samples.map((sample) => sample[unit]))),
      );
      const change = `${before} to ${after} ${unit}`;
      if (isWarm && after! - before! > ALLOWED_RISE[unit])
        journal.violation(`${nameOf(this.daemon)} grew from ${change}`);
      return change;
    });
    return `${nameOf(this.daemon)}, over ${(this.#samples.length / 60).toFixed(1)} minutes: ${parts.join(', ')}${isWarm ? '' : ' (too short to judge)'}`;
  }
}
