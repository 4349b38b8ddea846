import { syscalls } from './addon';
import { checked } from './errno';

const SIGKILL = 9;
const ESRCH = -3;

/** Kills a child that leads a process group, along with all that it started. */
export function killProcessGroup(leader: number): void {
  const result = syscalls().kill(-leader, SIGKILL);
  if (result !== ESRCH) checked('kill a process group', result);
}
