import type { StateLayout } from '../../state/layout';
import { Snapshot } from '../../state/snapshot';

/** Reads what an earlier agent wrote. What can't be read counts as absent, since it is about to be written anew. */
export function readInherited<T>(layout: StateLayout, read: (snapshot: Snapshot) => T): T | undefined {
  try {
    return read(new Snapshot(layout));
  } catch {
    return undefined;
  }
}
