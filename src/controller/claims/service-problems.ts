import { keyOf } from '../../kube/objects';
import { familyOf } from '../../model/net/address';
import type { Binding } from './binder';
import type { PortRequest, PortRequestResult } from './port-requests';
import type { AllocatorInput } from './allocator-input';
import type { Problem } from '../../model/problem';

/** Has an entry for each Service that asks to be reached from outside, by its key. */
export function problemsByService(
  { services }: AllocatorInput,
  portRequests: readonly PortRequestResult[],
  bindings: ReadonlyMap<string, Binding>,
  refused: ReadonlyMap<PortRequest, Problem>,
): Map<string, Problem[]> {
  const problems = new Map(services.map((service): [string, Problem[]] => [keyOf(service), []]));
  for (const request of portRequests) {
    const binding = 'shareRequest' in request ? bindings.get(request.shareRequest.id) : undefined;
    const problem =
      'problem' in request
        ? request.problem
        : (refused.get(request) ?? binding?.problem ?? noCommonFamily(request, binding));
    if (problem) problems.get(keyOf(request.service))?.push(problem);
  }
  return problems;
}

function noCommonFamily({ service }: PortRequest, binding: Binding | undefined): Problem | undefined {
  const families = binding?.allocated.map(familyOf) ?? [];
  const lacking = service.families.filter((family) => !families.includes(family));
  const needed = service.exposure?.needsBothFamilies ? 1 : service.families.length;
  if (binding?.shareRequest.type !== 'LoadBalancer' || lacking.length < needed) return undefined;
  return {
    reason: 'FamilyMismatch',
    cause: `The Service's claim has no ${lacking.join(' or ')} address`,
    cure: "Add the family to the claim's spec.ipFamilies",
  };
}
