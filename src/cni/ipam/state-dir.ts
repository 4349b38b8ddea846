import { readlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { unlessAbsent } from '../../linux/optional-files';
import { readPointer } from '../../state/state-dir-pointer';

/**
 * The state directory that the installer has named, if that isn't the default. It is written beside the executable
 * itself, to which a directory of `CNI_PATH` may only have a link.
 */
export function installedStateDir(): string | undefined {
  const executable = unlessAbsent(() => readlinkSync('/proc/self/exe'));
  return executable && readPointer(dirname(executable));
}
