import { kill } from 'node:process';
import { hasCode } from '../model/errors';

/** Kills a child that was spawned `detached`, along with all that it started. */
export function killProcessGroup(leader: number): void {
  try {
    kill(-leader, 'SIGKILL');
  } catch (error) {
    if (!hasCode(error, 'ESRCH')) throw error;
  }
}
