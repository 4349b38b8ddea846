import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCgroups } from '../../test/lab/cgroups';
import { nowMs } from './meter';

const MIB = 1024 * 1024;
const REST_MS = 40;
const REST_SHARE = 0.1;
const REST_LIMIT_MS = 3000;

let serial = 0;

/** The cgroups, v1 or v2, that count one proxy's processor time and memory, its children's included. */
export class Accounting {
  readonly cgroups: readonly string[];

  constructor(siteDirectory: string) {
    this.cgroups = createCgroups(siteDirectory, `proxy-${++serial}`).filter((cgroup) =>
      ['memory.stat', 'cpuacct.usage'].some((file) => existsSync(join(cgroup, file))),
    );
  }

  /** As the kubelet reckons it: all that is charged, the kernel's memory too, less inactive file pages. */
  workingSetMib(): number {
    const charged = Number(this.#read('memory.current') ?? this.#read('memory.usage_in_bytes'));
    return (charged - field(this.#read('memory.stat'), 'inactive_file')) / MIB;
  }

  /** Lets the proxy finish what it does after a change, so that it doesn't delay the next. */
  async rest(): Promise<void> {
    for (const deadline = nowMs() + REST_LIMIT_MS; nowMs() < deadline;) {
      const before = this.#processorMs();
      await sleep(REST_MS);
      if (this.#processorMs() - before < REST_MS * REST_SHARE) return;
    }
  }

  #processorMs(): number {
    const v1 = this.#read('cpuacct.usage');
    return v1 === undefined ? field(this.#read('cpu.stat'), 'usage_usec') / 1e3 : Number(v1) / 1e6;
  }

  #read(file: string): string | undefined {
    const path = this.cgroups.map((cgroup) => join(cgroup, file)).find(existsSync);
    return path && readFileSync(path, 'utf8');
  }
}

export function residentMib(procPath: string): number {
  return field(readFileSync(join(procPath, 'status'), 'utf8'), 'VmRSS:') / 1024;
}

function field(text: string | undefined, name: string): number {
  const value = new RegExp(`^${name}\\s+(\\d+)`, 'm').exec(text ?? '')?.[1];
  if (value === undefined) throw new Error(`the kernel reports no ${name}`);
  return Number(value);
}
