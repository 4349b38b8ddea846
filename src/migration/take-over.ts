/** Clears multus-service out of the pods that show traces of it, once Byway has programmed them. */
import type { Netns } from '../linux/netns';
import { describeError } from '../model/errors';
import type { SandboxRecord } from '../model/sandbox-record';
import type { Topology } from '../proxy/links/topology';
import { plansOf, type Section } from '../proxy/section';
import type { Logger } from '../telemetry/log';
import { hasOldRoutes, hasTraces, removeMultusService } from './pod-rules';

interface ProgrammedPod {
  readonly containerId: string;
  readonly records: readonly SandboxRecord[];
  readonly sections: readonly Section[];
}

/** For after each audit. A pod is searched once. If the old proxy comes back, its routes show in the audit's listing. */
export function takeOver(log: Logger): (pod: ProgrammedPod, netns: Netns, links: Topology) => Promise<void> {
  const cleared = new WeakSet<ProgrammedPod>();
  return async (pod, netns, { routes }) => {
    const plans = plansOf(pod.sections);
    const hasRoutes = hasOldRoutes(plans, routes);
    if (cleared.has(pod) && !hasRoutes) return;
    const subject = { container: pod.containerId, pod: pod.records[0]?.pod };
    const predatesByway = pod.records.some(({ origin }) => origin === 'adopted' || origin === 'host');
    try {
      const isThere = hasRoutes || (await hasTraces(netns, routes, predatesByway));
      if (isThere && (await removeMultusService(netns, plans, routes)))
        log.info(subject, "removed multus-service's rules and routes");
      cleared.add(pod);
    } catch (error) {
      // Byway's own rules are in place, so this is no failure of the pod. The next audit tries again.
      log.warn({ ...subject, error: describeError(error) }, "can't remove multus-service's rules");
    }
  };
}
