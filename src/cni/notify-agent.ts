import type { NodeAccess } from '../sandbox/container-lock';
import { notify } from '../agent/socket/client';
import type { ContainerId } from '../state/layout';

/** Runs a change to a container's records, then tells the agent, whatever came of it. */
export async function tellingAgent<T>(
  { layout }: NodeAccess,
  verb: 'ADD' | 'DEL',
  containerId: ContainerId,
  change: () => Promise<T>,
): Promise<T> {
  const startedAt = Date.now();
  let failed = true;
  try {
    const outcome = await change();
    failed = false;
    return outcome;
  } finally {
    notify(layout, { containerId, call: { verb, failed, durationMs: Date.now() - startedAt } });
  }
}

/** Runs a check that comes before an ADD's work. The agent hears only of a refusal, as the pod may want nothing. */
export function tellingAgentOfRefusal<T>(
  { layout }: NodeAccess,
  containerId: ContainerId,
  check: () => T,
): T {
  const startedAt = Date.now();
  try {
    return check();
  } catch (error) {
    notify(layout, { containerId, call: { verb: 'ADD', failed: true, durationMs: Date.now() - startedAt } });
    throw error;
  }
}
