import type { Daemon } from '../kube/daemon';
import type { ControllerCaches } from './caches/caches';

/** What each reconciler is made from. It subscribes to the caches at once, and is run for each term as leader. */
export interface ControllerContext extends Daemon {
  readonly caches: ControllerCaches;
  /** How long something that may only be a matter of timing must last before it is reported. */
  readonly graceMs: number;
}
