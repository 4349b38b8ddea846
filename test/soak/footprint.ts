import { readdirSync, readFileSync } from 'node:fs';
import type { BywayDaemon } from '../lab/byway';
import { nameOf } from './faults';
import type { Journal } from './journal';

/** How far each may rise. V8 sizes its heap in steps, and up to 16 idle connections to the API server are kept. */
const ALLOWED_RISE = { MiB: 16, descriptors: 16 };
/** The namespace, the records' directory, two sockets for requests, and two for news of links and neighbours. */
const DESCRIPTORS_PER_POD = 6;
/** A younger process is still filling its heap and its pool of connections. */
const LEAST_SECONDS = 300;

const LEVEL_OF = {
  MiB: (samples: number[]): number => Math.min(...samples),
  // Not the least: after an outage, some watches may not be open again yet.
  descriptors: (samples: number[]): number => samples.toSorted((a, b) => a - b)[samples.length >> 1]!,
};

/** One daemon's resident memory and open descriptors, since it last started. */
export class Footprint {
  #process = '';
  #samples = { MiB: [] as number[], descriptors: [] as number[] };

  /** `countPods` gives the number of pods whose namespaces the daemon keeps open. */
  constructor(
    readonly daemon: BywayDaemon,
    private readonly countPods: () => number = () => 0,
  ) {}

  /** To be called once a second. */
  sampleMemory(): void {
    this.#read((procPath) => {
      const kiB = /VmRSS:\s+(\d+)/.exec(readFileSync(`${procPath}/status`, 'utf8'))?.[1];
      if (kiB) this.#samples.MiB.push(Number(kiB) / 1024);
    });
  }

  /** To be called while no pod comes or goes. It leaves out those that the pods need. */
  sampleDescriptors(): void {
    this.#read((procPath) =>
      this.#samples.descriptors.push(
        readdirSync(`${procPath}/fd`).length - DESCRIPTORS_PER_POD * this.countPods(),
      ),
    );
  }

  /** Compares the last third of the samples with the second. The first is for warming up. */
  judge(journal: Journal): string {
    const seconds = this.#samples.MiB.length;
    const heading = `${nameOf(this.daemon)}, over ${(seconds / 60).toFixed(1)} minutes`;
    if (seconds < LEAST_SECONDS) return `${heading}: too short to judge`;
    const parts = (['MiB', 'descriptors'] as const).map((unit) => {
      const samples = this.#samples[unit];
      const third = Math.floor(samples.length / 3);
      if (third === 0) return `too few readings of ${unit}`;
      const [before, after] = [samples.slice(-2 * third, -third), samples.slice(-third)].map((part) =>
        Math.round(LEVEL_OF[unit](part)),
      );
      const change = `${before} to ${after} ${unit}`;
      if (after! - before! > ALLOWED_RISE[unit])
        journal.violation(`${nameOf(this.daemon)} grew from ${change}`);
      return change;
    });
    return `${heading}: ${parts.join(', ')}`;
  }

  #read(take: (procPath: string) => void): void {
    const { procPath } = this.daemon;
    if (procPath !== this.#process) [this.#process, this.#samples] = [procPath, { MiB: [], descriptors: [] }];
    try {
      take(procPath);
    } catch (error) {
      if (this.daemon.isRunning) throw error;
    }
  }
}
