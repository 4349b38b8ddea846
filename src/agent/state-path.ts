import { accessSync, constants, statSync } from 'node:fs';
import { onHost } from '../install/paths';
import { StateLayout } from '../state/layout';
import { checkSocketPath } from './socket/server';

/**
 * In its pod the agent has the state directory as a mount of its own. That mount would stay on the old directory if
 * the node's were removed or renamed, so the way through the host's root is taken wherever it leads to the same.
 */
export function stateLayoutOf({ stateDir, hostRoot }: { stateDir: string; hostRoot: string }): StateLayout {
  try {
    const throughHost = new StateLayout(hostRoot === '/' ? stateDir : onHost(hostRoot, stateDir));
    const [own, hosts] = [statSync(stateDir), statSync(throughHost.root)];
    accessSync(throughHost.root, constants.W_OK);
    checkSocketPath(throughHost);
    if (own.dev === hosts.dev && own.ino === hosts.ino) return throughHost;
  } catch {
    // It is absent or read-only that way, or too long for a socket.
  }
  return new StateLayout(stateDir);
}
