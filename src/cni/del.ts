import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { AgentClient } from '../agent/socket/client';
import { describeError } from '../model/errors';
import type { NodeAccess } from '../sandbox/container-lock';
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
  const agent = new AgentClient(layout);
  try {
    const { deleteSandbox } = await import('../sandbox/delete');
    await deleteSandbox(node, containerId, ifname, netnsPath);
    agent.notify(containerId, 'DEL', false);
  } catch (error) {
    agent.notify(containerId, 'DEL', true);
    node.warn(`left for garbage collection: ${describeError(error)}`);
  }
}
