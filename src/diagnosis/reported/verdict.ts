/** A reporter is a guest, or a pod with an address that its `network-status` lacks. Either can report any address. */
import type { ReporterRecord, RecordedAddress } from '../../model/api/reporter-records';
import { type Address, type Family, familyOf, formatAddress } from '../../model/net/address';
import type { PodInfo } from '../objects/pod';
import type { AddressRefusal, PodLink } from '../objects/pod-links';

/** A tenant writes the links that it has, and each takes room in a record. */
export const MAX_REPORTING_LINKS = 16;

export interface ReporterVerdict {
  /** The pod that stands for the reporter in its Services, with the accepted addresses and the guest's readiness. */
  readonly backend: PodInfo;
  /** What to pass to the next judgement. */
  readonly record: ReporterRecord;
  /** When the verdict changes by itself. */
  readonly expiresAtMs?: number;
}

export type AddressClaim = RecordedAddress & { readonly isRecorded: boolean };
export type ClaimJudge = (claim: AddressClaim) => AddressRefusal | undefined;

/** The address that a link was last accepted at. */
export function recordedOn(
  record: ReporterRecord | undefined,
  { attachment, link }: Pick<RecordedAddress, 'attachment' | 'link'>,
  family: Family,
): RecordedAddress | undefined {
  return record?.addresses.find(
    (each) =>
      each.attachment === attachment && (each.link ?? link) === link && familyOf(each.address) === family,
  );
}

/** Gives a link the first claim of each family that isn't refused. */
export function withClaims(
  link: PodLink,
  claims: readonly AddressClaim[],
  judge: ClaimJudge,
  failure: PodLink['dead'],
): { link: PodLink; accepted: RecordedAddress[] } {
  const refused: AddressRefusal[] = [];
  const accepted = new Map<Family, RecordedAddress>();
  for (const claim of claims) {
    const { attachment, link: name, address, givenTo } = claim;
    const refusal = judge(claim);
    if (refusal) refused.push(refusal);
    else if (!accepted.has(familyOf(address)))
      accepted.set(familyOf(address), { attachment, link: name, address, givenTo });
  }
  let result: PodLink = { ...link, refused: refused.length > 0 ? refused : undefined };
  for (const [family, { address }] of accepted) {
    result = {
      ...result,
      [family]: formatAddress(address),
      addresses: [...result.addresses, address],
      failures: failure ? { ...result.failures, [family]: failure } : result.failures,
    };
  }
  return { link: result, accepted: [...accepted.values()] };
}

/** Those of one family, without repeats. */
export function distinctOf(addresses: readonly (Address | undefined)[], family: Family): Address[] {
  return [...new Set(addresses)].filter(
    (each): each is Address => each !== undefined && familyOf(each) === family,
  );
}
