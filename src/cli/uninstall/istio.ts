import { AgentReport } from '../../model/api/agent-lease';
import { some } from '../output/words';
import type { UninstallFacts } from './gather';

/** Istio's installer keeps to one conflist, and waits for it when it has gone. */
export function describeIstioRestart({ nodes }: Pick<UninstallFacts, 'nodes'>): string[] {
  const names = [...nodes].filter(([, { agent }]) => agent?.reports[AgentReport.Istio]).map(([name]) => name);
  if (names.length === 0) return [];
  return [
    `Istio's plugin is in Byway's conflist on ${some(names)}. Once the uninstallers have removed that file, new pods`,
    "may start outside the mesh until Istio's installer restarts:",
    '  kubectl -n istio-system rollout restart daemonset/istio-cni-node',
  ];
}
