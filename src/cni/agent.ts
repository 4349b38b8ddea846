import type { NodeAccess } from '../sandbox/container';
import { notify } from '../state/agent-client';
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
