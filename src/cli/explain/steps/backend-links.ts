import { formatAddress } from '../../../model/net/address';
import { check, error, type CheckResult } from '../../check';
import { some } from '../../output/words';
import type { UsedBackend } from '../backends';
import { groupDoubts, receptionAt, type Reception } from '../link-problems';
import type { Subject } from '../context';

/** One dead backend that is still published fails its share of the connections, so it fails the step. */
export function checkBackendLinks(
  subject: Subject,
  backends: readonly UsedBackend[],
): CheckResult | undefined {
  if (backends.length === 0) return undefined;
  const judged = backends.map((backend) => ({ name: backend.name, ...receptionOf(subject, backend) }));
  const all = new Set(judged.map(({ name }) => name));
  const unconfirmed = new Set(judged.filter(({ fault, doubt }) => fault ?? doubt).map(({ name }) => name));
  const faults = judged.flatMap(({ fault }) => fault ?? []);
  return check(
    'Backend links',
    `${all.size - unconfirmed.size} of ${all.size} seen up, with the published address`,
    ...new Map(faults.map((fault) => [fault.cause, fault])).values(),
    ...groupDoubts(
      judged.map(({ name, doubt }) => [name, doubt]),
      (names) => `the ${names.length > 1 ? 'links' : 'link'} of ${some(names)}`,
    ),
  );
}

function receptionOf({ facts, intent, cached }: Subject, { pod, name, address }: UsedBackend): Reception {
  if (pod) return receptionAt(facts.daemons, pod, address);
  if (intent.backends.from === 'slices') return { doubt: 'no pod that you can see has that address' };
  return {
    fault: error(
      'StaleBackend',
      `Connections still go to ${formatAddress(address)}, but pod ${name} is gone or no longer has that address`,
      `If that lasts, read the Events in "kubectl -n ${cached.namespace} describe service ${cached.name}" and the controller's log`,
    ),
  };
}
