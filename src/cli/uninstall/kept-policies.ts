import { some } from '../output/words';
import type { UninstallFacts } from './gather';

/** They are no obstacle, since another implementation may take them over. */
export function describeKeptPolicies({ policies }: Pick<UninstallFacts, 'policies'>): string[] {
  if (policies?.length === 0) return [];
  const which = policies ? some(policies) : 'any that there are (you may not list them)';
  return [
    '',
    `No MultiNetworkPolicy is deleted, nor their CRD. But Byway stops enforcing them, also in running pods: ${which}.`,
    'Install another implementation first, or their pods are open to everyone on their networks.',
  ];
}
