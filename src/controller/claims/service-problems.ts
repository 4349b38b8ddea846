import { keyOf } from '../../kube/objects';
import { familyOf } from '../../model/net/address';
import type { Binding } from './binder';
import type { PortWish, Wish } from './port-requests';
import type { World } from './allocator-input';
import type { Problem } from '../../model/problem';

/** Has an entry for each Service that asks to be reached from outside, by its key. */
export function faultsByService(
  { services }: World,
  wishes: readonly Wish[],
  bindings: ReadonlyMap<string, Binding>,
  refused: ReadonlyMap<PortWish, Problem>,
): Map<string, Problem[]> {
  const faults = new Map(services.map((service): [string, Problem[]] => [keyOf(service), []]));
  for (const wish of wishes) {
    const binding = 'demand' in wish ? bindings.get(wish.demand.id) : undefined;
    const fault =
      'fault' in wish ? wish.fault : (refused.get(wish) ?? binding?.fault ?? noCommonFamily(wish, binding));
    if (fault) faults.get(keyOf(wish.service))?.push(fault);
  }
  return faults;
}

function noCommonFamily({ service }: PortWish, binding: Binding | undefined): Problem | undefined {
  const families = binding?.locked.map(familyOf) ?? [];
  const lacking = service.families.filter((family) => !families.includes(family));
  const needed = service.exposure?.needsBothFamilies ? 1 : service.families.length;
  if (binding?.demand.type !== 'LoadBalancer' || lacking.length < needed) return undefined;
  return {
    reason: 'FamilyMismatch',
    cause: `The Service's claim has no ${lacking.join(' or ')} address`,
    cure: "Add the family to the claim's spec.ipFamilies",
  };
}
