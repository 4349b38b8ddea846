import { lstatSync, readlinkSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { namesIn, unlessAbsent } from '../linux/optional-files';

export const DEFAULT_CNI_BIN_DIR = '/opt/cni/bin';
export const DEFAULT_CNI_CONF_DIR = '/etc/cni/net.d';

/** The kernel's own limit. */
const MAX_LINKS = 40;

/** A node's directories, as the node itself names them. */
export interface NodePaths {
  /** Where the node's root is mounted. */
  readonly hostRoot: string;
  readonly cniBinDir: string;
  readonly cniConfDir: string;
  readonly stateDir: string;
}

/** Where this process finds one of the node's paths. Links such as /var/run lead to the node's root, not ours. */
export function onHost(hostRoot: string, path: string): string {
  const remaining = path.split('/');
  let resolved = '/';
  let links = 0;
  for (let part = remaining.shift(); part !== undefined; part = remaining.shift()) {
    resolved = join(resolved, part);
    const here = join(hostRoot, resolved);
    if (!unlessAbsent(() => lstatSync(here))?.isSymbolicLink()) continue;
    if (++links > MAX_LINKS) throw new Error(`${path} has too many levels of symbolic links`);
    const target = readlinkSync(here);
    remaining.unshift(...target.split('/'));
    resolved = isAbsolute(target) ? '/' : dirname(resolved);
  }
  return join(hostRoot, resolved);
}

export function existsOnHost(hostRoot: string, path: string): boolean {
  return unlessAbsent(() => lstatSync(onHost(hostRoot, path))) !== undefined;
}

/** The paths in one of the node's directories, in the order that a runtime reads them. */
export function listOnHost(hostRoot: string, directory: string): string[] {
  return namesIn(onHost(hostRoot, directory)).map((name) => join(directory, name));
}
