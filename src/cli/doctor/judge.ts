import type { CheckResult } from '../check';
import { checkIpam } from './addresses';
import type { NodeFacts } from './gather';
import { checkConflist, checkDelegates, checkMultus, checkPlugin } from './judge-cni';
import { checkKernel } from './judge-kernel';
import { checkAgent, checkLog, checkPods, checkSnapshot } from './judge-state';

export interface DoctorReport {
  readonly node: string;
  readonly healthy: boolean;
  readonly checks: readonly CheckResult[];
}

const CHECKS = [
  checkKernel,
  checkConflist,
  checkMultus,
  checkPlugin,
  checkDelegates,
  checkAgent,
  checkSnapshot,
  checkPods,
  checkIpam,
  checkLog,
];

export function judgeNode(facts: NodeFacts): DoctorReport {
  const checks = CHECKS.flatMap((judge) => judge(facts) ?? []);
  return { node: facts.node, healthy: checks.every(({ verdict }) => verdict !== 'failed'), checks };
}
