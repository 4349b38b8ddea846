import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { nowMs } from '../clock';
import { createCgroups } from '../../test/lab/cgroups';

const MIB = 1024 * 1024;
const IDLE_SHARE = 0.1;
const TICK_MS = 10;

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
  untilIdle(): Promise<void> {
    return untilIdle(() => this.#processorMs(), 40, 3000);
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

/** Waits for a window in which next to no processor time is used, or until the limit. */
export async function untilIdle(processorMs: () => number, windowMs: number, limitMs: number): Promise<void> {
  for (const deadline = nowMs() + limitMs; nowMs() < deadline;) {
    const before = processorMs();
    await sleep(windowMs);
    if (processorMs() - before < windowMs * IDLE_SHARE) return;
  }
}

export function processorMsOf(procPath: string): number {
  const fields = readFileSync(join(procPath, 'stat'), 'utf8').split(') ').at(-1)?.split(' ') ?? [];
  const [user, system] = fields.slice(11, 13);
  return (Number(user) + Number(system)) * TICK_MS;
}

export function residentMib(procPath: string): number {
  return field(readFileSync(join(procPath, 'status'), 'utf8'), 'VmRSS:') / 1024;
}

function field(text: string | undefined, name: string): number {
  const value = new RegExp(`^${name}\\s+(\\d+)`, 'm').exec(text ?? '')?.[1];
  if (value === undefined) throw new Error(`the kernel reports no ${name}`);
  return Number(value);
}
