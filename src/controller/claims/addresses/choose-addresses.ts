import { type Address, FAMILIES, type Family, familyOf, ofFamily } from '../../../model/net/address';
import type { AddressSpace, Requester } from './address-space';
import type { Problem } from '../../../model/problem';

export interface AddressRequest {
  /** Absent: those of `addresses`, else those that it has, else one that the pools offer. */
  readonly families?: readonly Family[];
  readonly addresses: readonly Address[];
}

export interface ChosenAddresses {
  /** One for each family that can have one. */
  readonly addresses: readonly Address[];
  readonly problem?: Problem;
}

/**
 * An address that it `held` comes before anything new, the earlier in that list first. An address that it has stays until
 * another that it asks for can be had.
 */
export function chooseAddresses(
  space: AddressSpace,
  requester: Requester,
  request: AddressRequest,
  held: readonly Address[],
): ChosenAddresses {
  const addresses: Address[] = [];
  let problem: Problem | undefined;
  for (const family of request.families ?? defaultFamilies(space, requester, [request.addresses, held])) {
    const [asked, present] = [request.addresses, held].map((list) => ofFamily(list, family));
    const wanted = asked ?? present;
    if (wanted && held.includes(wanted)) {
      addresses.push(wanted);
      continue;
    }
    const result = wanted ? space.request(requester, wanted) : space.pick(requester, family);
    if ('problem' in result) problem ??= result.problem;
    const address = 'address' in result ? result.address : present;
    if (address) addresses.push(address);
  }
  // A refused change of family takes nothing away either.
  const kept = problem ? FAMILIES.filter((family) => !ofFamily(addresses, family)) : [];
  return { addresses: [...addresses, ...kept.flatMap((family) => ofFamily(held, family) ?? [])], problem };
}

function defaultFamilies(
  space: AddressSpace,
  requester: Requester,
  lists: readonly (readonly Address[])[],
): Family[] {
  const listed = lists.find((list) => list.length > 0);
  if (listed) return [...new Set(listed.map(familyOf))];
  return [FAMILIES.find((family) => space.offers(requester, family)) ?? 'IPv4'];
}
