import { familyOf, type Address } from '../../../model/net/address';
import { check, withSeverity, unchecked, type CheckResult } from '../../check';
import { duplicatesOf } from '../../cluster/addresses';
import type { ClusterFacts } from '../../cluster/facts';
import type { UsedBackend } from '../backends';
import { onNetwork, type ExplainContext } from '../context';
import type { Problem } from '../../../model/problem';

export function checkAddresses(context: ExplainContext, backends: readonly UsedBackend[]): CheckResult {
  const { client, selected, facts, info } = context;
  const used = new Set(backends.map(({ address }) => address));
  const found = new Map<Address, Problem>();
  for (const pod of [
    ...(client ? [client] : []),
    ...backends.flatMap((each) => each.pod ?? []),
    ...selected,
  ]) {
    for (const { address, problem } of onNetwork(context, duplicatesOf(facts, pod))) {
      const isOnPath = used.has(address) || (pod === client && info.families.includes(familyOf(address)));
      if (!found.has(address)) found.set(address, withSeverity(isOnPath ? 'error' : 'warning', problem));
    }
  }
  return addressesStep(facts, [...found.values()]);
}

export function addressesStep(facts: ClusterFacts, duplicates: readonly Problem[]): CheckResult {
  if (duplicates.length > 0) return check('Addresses', `${duplicates.length} given twice`, ...duplicates);
  if (facts.podsOnlyFrom === undefined) return check('Addresses', 'no other pod has one of them');
  const what = 'whether a pod of another namespace has one of the addresses';
  return check('Addresses', undefined, unchecked(what, 'you may not list all pods'));
}
