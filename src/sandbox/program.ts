import type { Netns } from '../linux/netns';
import type { FileLock } from '../state/lock';
import type { SandboxRecord } from '../state/sandbox-record';
import type { Snapshot } from '../state/snapshot';

/**
 * Installs the snapshot's Services for all of the sandbox's `ready` records, and removes any others.
 * ADD passes its own record as `ready` before it stores it so. The caller holds the container's lock,
 * in whose file the digest of what was applied is kept.
 */
export declare function programSandbox(
  netns: Netns,
  lock: FileLock,
  records: readonly SandboxRecord[],
  snapshot: Snapshot,
): Promise<void>;

/** Removes Byway's rules and routes from a live namespace. */
export declare function unprogramSandbox(netns: Netns, lock: FileLock): Promise<void>;

/** How the namespace differs from what was last applied to it, as sentences. Empty if it doesn't. */
export declare function checkSandbox(netns: Netns, lock: FileLock): Promise<string[]>;
