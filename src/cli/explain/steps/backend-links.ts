import { formatAddress } from '../../../model/net/address';
import { check, error, type CheckResult } from '../../check';
import { backendOf } from '../../cluster/facts';
import { some } from '../../output/words';
import type { UsedBackend } from '../backends';
import { groupDoubts, verifyAddress, type AddressVerification } from '../link-problems';
import type { ExplainContext } from '../context';

/** One dead backend that is still published fails its share of the connections, so it fails the step. */
export function checkBackendLinks(
  context: ExplainContext,
  backends: readonly UsedBackend[],
): CheckResult | undefined {
  if (backends.length === 0) return undefined;
  const judged = backends.map((backend) => ({ name: backend.name, ...verifyBackend(context, backend) }));
  const all = new Set(judged.map(({ name }) => name));
  const unconfirmed = new Set(
    judged.filter(({ problem, doubt }) => problem ?? doubt).map(({ name }) => name),
  );
  const problems = judged.flatMap(({ problem }) => problem ?? []);
  return check(
    'Backend links',
    `${all.size - unconfirmed.size} of ${all.size} seen up, with the published address`,
    ...new Map(problems.map((problem) => [problem.cause, problem])).values(),
    ...groupDoubts(
      judged.map(({ name, doubt }) => [name, doubt]),
      (names) => `the ${names.length > 1 ? 'links' : 'link'} of ${some(names)}`,
    ),
  );
}

function verifyBackend(
  { facts, intent, info }: ExplainContext,
  { pod, name, address }: UsedBackend,
): AddressVerification {
  if (pod && backendOf(facts, pod)?.guest !== undefined) return { doubt: 'the link is bridged to a guest' };
  if (pod) return verifyAddress(facts.daemons, pod, address);
  if (intent.backends.from === 'slices') return { doubt: 'no pod that you can see has that address' };
  return {
    problem: error(
      'StaleBackend',
      `Connections still go to ${formatAddress(address)}, but pod ${name} is gone or no longer has that address`,
      `If that lasts, read the Events in "kubectl -n ${info.namespace} describe service ${info.name}" and the controller's log`,
    ),
  };
}
