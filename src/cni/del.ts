import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describeError } from '../model/errors';
import type { NodeAccess } from '../sandbox/container-lock';
import { tellingAgent } from './notify-agent';
import type { ContainerInterface } from './environment';

/** Never fails: the runtime would then skip the primary's DEL. What is left over is garbage collection's. */
export async function del(
  node: NodeAccess,
  target: ContainerInterface,
  netnsPath: string | undefined,
): Promise<void> {
  const { layout } = node;
  const { containerId, ifname } = target;
  if (!existsSync(join(layout.records, containerId)) && !existsSync(layout.lock(containerId))) return;
  try {
    const { deleteSandbox } = await import('../sandbox/delete');
    await tellingAgent(node, 'DEL', containerId, () => deleteSandbox(node, containerId, ifname, netnsPath));
  } catch (error) {
    node.warn(`left for garbage collection: ${describeError(error)}`);
  }
}
