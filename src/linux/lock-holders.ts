import { readdirSync, readFileSync, statSync } from 'node:fs';
import { hasCode } from '../model/errors';

/** USER_HZ, which is the same on every architecture that Node runs on. */
const TICKS_PER_SECOND = 100;
/** Fields of /proc/PID/stat, counted from the one after the program's name. */
const STAT = { group: 2, startTicks: 19 } as const;

/** A process that holds a file's lock through its descriptor 3, as `runProgram` passes it on. */
export interface LockHolder {
  readonly group: number;
  readonly ageSeconds: number;
  /** Each as `NAME=value`. */
  readonly environment: readonly string[];
}

/** Reads all of /proc, and so is for a lock that has been found taken. */
export function lockHoldersOf(lockPath: string): LockHolder[] {
  const lock = statSync(lockPath, { throwIfNoEntry: false });
  if (lock === undefined) return [];
  const uptimeSeconds = parseFloat(readFileSync('/proc/uptime', 'latin1'));
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.flatMap((pid) => {
    const read = (name: string): string => readFileSync(`/proc/${pid}/${name}`, 'latin1');
    try {
      // This first: a stat of any process's file could hang on a dead NFS server.
      if (!/^lock:.* FLOCK /m.test(read('fdinfo/3'))) return [];
      const { dev, ino } = statSync(`/proc/${pid}/fd/3`);
      if (dev !== lock.dev || ino !== lock.ino) return [];
      const stat = read('stat');
      const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return {
        group: Number(fields[STAT.group]),
        ageSeconds: uptimeSeconds - Number(fields[STAT.startTicks]) / TICKS_PER_SECOND,
        environment: read('environ').split('\0'),
      };
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ESRCH', 'EACCES', 'EPERM')) return [];
      throw error;
    }
  });
}
