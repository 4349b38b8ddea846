import { describeError } from '../model/errors';
import { oldRoutesTo, removeMultusService } from './pod-rules';
import type { AgentContext } from '../agent/context';
import type { Inspector } from '../agent/pods/sandbox-manager';
import type { Sandbox } from '../agent/pods/sandbox';

/** Clears multus-service out of each pod that Byway has programmed, and again if its proxy comes back. */
export function takeOver({ log }: AgentContext): Inspector {
  const cleared = new WeakSet<Sandbox>();
  return async (sandbox, netns, { routes }) => {
    if (cleared.has(sandbox) && oldRoutesTo(sandbox.plan, routes).length === 0) return;
    const subject = { container: sandbox.containerId, pod: sandbox.records[0]?.pod };
    try {
      if (await removeMultusService(netns, sandbox.plan, routes))
        log.info(subject, "removed multus-service's rules and routes");
      cleared.add(sandbox);
    } catch (error) {
      // Byway's own rules are in place, so this is no failure of the pod. The next audit tries again.
      log.warn({ ...subject, error: describeError(error) }, "can't remove multus-service's rules");
    }
  };
}
