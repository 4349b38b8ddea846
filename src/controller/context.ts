import type { Daemon } from '../kube/daemon';
import type { Caches } from './caches/caches';

/** What each reconciler is made from. It subscribes to the caches at once, and is run for each term as leader. */
export interface Context extends Daemon {
  readonly caches: Caches;
  /** How long something that may only be a matter of timing must last before it is reported. */
  readonly graceMs: number;
}
