import { keyOf } from '../../kube/objects';
import { some } from '../output/words';
import type { UninstallFacts } from './gather';

/** Only the pods that they isolate are an obstacle, since another implementation may take the policies over. */
export function describeKeptPolicies({ policies }: Pick<UninstallFacts, 'policies'>): string[] {
  if (policies?.size === 0) return [];
  const which = policies
    ? some([...policies.values()].flat().map(keyOf))
    : 'any that there are (you may not list them)';
  return [
    '',
    `No MultiNetworkPolicy is deleted, nor their CRD. But Byway stops enforcing them: ${which}.`,
    'Install another implementation first, or new pods that they select are open to everyone on their networks.',
  ];
}
