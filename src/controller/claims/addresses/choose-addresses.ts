import { type Address, FAMILIES, type Family, familyOf, ofFamily } from '../../../model/net/address';
import type { AddressSpace, Asker } from './address-space';
import type { Problem } from '../../../model/problem';

export interface AddressRequest {
  /** Absent: those of `addresses`, else those that it has, else one that the pools offer. */
  readonly families?: readonly Family[];
  readonly addresses: readonly Address[];
}

export interface Choice {
  /** One for each family that can have one. */
  readonly addresses: readonly Address[];
  readonly fault?: Problem;
}

/**
 * What it `has` comes before anything new, the earlier in that list first. An address that it has stays until
 * another that it asks for can be had.
 */
export function chooseAddresses(
  space: AddressSpace,
  asker: Asker,
  request: AddressRequest,
  has: readonly Address[],
): Choice {
  const addresses: Address[] = [];
  let fault: Problem | undefined;
  for (const family of request.families ?? defaultFamilies(space, asker, [request.addresses, has])) {
    const [asked, present] = [request.addresses, has].map((list) => ofFamily(list, family));
    const wanted = asked ?? present;
    if (wanted && has.includes(wanted)) {
      addresses.push(wanted);
      continue;
    }
    const allocation = wanted ? space.request(asker, wanted) : space.pick(asker, family);
    if ('fault' in allocation) fault ??= allocation.fault;
    const address = 'address' in allocation ? allocation.address : present;
    if (address) addresses.push(address);
  }
  // A refused change of family takes nothing away either.
  const spared = fault ? FAMILIES.filter((family) => !ofFamily(addresses, family)) : [];
  return { addresses: [...addresses, ...spared.flatMap((family) => ofFamily(has, family) ?? [])], fault };
}

function defaultFamilies(
  space: AddressSpace,
  asker: Asker,
  lists: readonly (readonly Address[])[],
): Family[] {
  const listed = lists.find((list) => list.length > 0);
  if (listed) return [...new Set(listed.map(familyOf))];
  return [FAMILIES.find((family) => space.offers(asker, family)) ?? 'IPv4'];
}
