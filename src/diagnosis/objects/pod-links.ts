import {
  type Address,
  FAMILIES,
  type Family,
  familyOf,
  formatAddress,
  ofFamily,
  parsePrefixes,
  prefixContains,
} from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { NetworkStatusEntry } from '../../model/npwg/network-status';
import { isDead, type LinkReport, type LinkState, type PodReport } from '../../model/api/pod-report';

/** A dead link's state, or `address-removed` for a live link that has lost the address. */
export type LinkFailure = LinkState | 'address-removed';

/** Of each family on one link. Whoever reports them can have any number. */
export const MAX_REPORTED_ADDRESSES = 16;

/** Why an address that a guest or a pod reports is not taken for its own. */
export interface AddressRefusal {
  readonly address: Address;
  /** `unknown`: the reader may not see why. */
  readonly use:
    'taken' | 'allocated' | 'range' | 'balancer' | 'router' | 'cluster-ip' | 'primary' | 'unknown';
  /** Who has it, if that is in the same namespace. */
  readonly by?: string;
}

/** One secondary interface, with its first usable address of each family as text. */
export interface PodLink extends Partial<Readonly<Record<Family, string>>> {
  readonly attachment: AttachmentName;
  readonly interface?: string;
  /** All the usable addresses that it holds. */
  readonly addresses: readonly Address[];
  /** Those that its node's agent sees on it, and `network-status` lacks. Absent if there are none. */
  readonly unlisted?: readonly Address[];
  /** Those of them that it may be a backend at, in the families that `network-status` lacks. Best first. */
  readonly late?: readonly Address[];
  /** Its state, if its node's agent says that nothing can reach it. */
  readonly dead?: LinkState;
  /** A guest has it, so that packets pass none of the pod's rules. */
  readonly bridged?: boolean;
  /** Set once its reported addresses are judged, as is `unprotected`. */
  readonly refused?: readonly AddressRefusal[];
  /** Those of a guest's addresses that were judged, and not taken from its launcher's `network-status`. */
  readonly judged?: readonly Address[];
  /** An address that a guest brought from an earlier launcher, and that IPAM takes for free. */
  readonly unprotected?: Address;
  /** Whether its node's agent confirms the entry. Absent if the agent's report can't tell. */
  readonly confirmed?: boolean;
  /** For each family in which its node's agent says that nothing can reach it, why. */
  readonly failures?: Partial<Readonly<Record<Family, LinkFailure>>>;
}

/** No host has one, or only for itself or its link. Most of them have the API server refuse a whole slice. */
const UNUSABLE = parsePrefixes([
  '0.0.0.0',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '224.0.0.0/4',
  '255.255.255.255',
  '::',
  '::1',
  'fe80::/10',
  'ff00::/8',
]);

/** Joins an entry of `network-status` with what the node's agent sees of that link. */
export function linksOf(entry: NetworkStatusEntry, report: PodReport | undefined): PodLink[] {
  const { attachment } = entry;
  if (!attachment) return [];
  const published = entry.addresses.filter(isUsable);
  const seen = reportOn(entry, report);
  const held = published.filter((address) => !hasLost(seen, address, published));
  const first = (family: Family): string | undefined => {
    const address = ofFamily(held, family) ?? ofFamily(published, family);
    return address && formatAddress(address);
  };
  const failures = FAMILIES.flatMap((family): [Family, LinkFailure][] => {
    if (!ofFamily(published, family)) return [];
    if (seen && isDead(seen.state)) return [[family, seen.state]];
    return ofFamily(held, family) ? [] : [[family, 'address-removed']];
  });
  const unlisted = unlistedOn(seen, published);
  const unstable = new Set(seen?.unstable);
  const late = firstUsable(
    unlisted?.filter((each) => !unstable.has(each) && !ofFamily(published, familyOf(each))) ?? [],
  );
  return [
    {
      attachment,
      interface: entry.interface,
      IPv4: first('IPv4'),
      IPv6: first('IPv6'),
      addresses: held,
      unlisted,
      late: late.length > 0 ? late : undefined,
      dead: seen && isDead(seen.state) ? seen.state : undefined,
      bridged: seen?.state === 'bridged' || undefined,
      confirmed: isConfirmed(report, seen, held),
      failures: failures.length > 0 ? Object.fromEntries(failures) : undefined,
    },
  ];
}

function unlistedOn(seen: LinkReport | undefined, published: readonly Address[]): Address[] | undefined {
  if (seen?.state !== 'up') return undefined;
  const listed = new Set(published);
  const unlisted = seen.addresses.filter((address) => !listed.has(address) && isUsable(address));
  return unlisted.length > 0 ? unlisted : undefined;
}

/** Under Multus the agent takes a link's attachment from `network-status`, so only the kernel's addresses are evidence. */
function isConfirmed(
  report: PodReport | undefined,
  seen: LinkReport | undefined,
  held: readonly Address[],
): boolean | undefined {
  if (report?.attached) return seen !== undefined;
  const inKernel = new Set(seen?.addresses);
  return (inKernel.size > 0 && held.every((address) => inKernel.has(address))) || undefined;
}

/** An entry that names no interface may be any link on its attachment. */
function reportOn(entry: NetworkStatusEntry, report: PodReport | undefined): LinkReport | undefined {
  const links = report?.links.filter(
    (link) => link.attachment === entry.attachment && link.interface === (entry.interface ?? link.interface),
  );
  return links?.find(({ state }) => !isDead(state)) ?? links?.[0];
}

/**
 * A guest or a network stack in user space takes the addresses off a link that stays up. So a missing address
 * counts as lost only if the kernel is plainly the link's user: it has another that was published, as when a
 * link that was set down and up has lost its IPv6 address, or it has another of the same family.
 */
function hasLost(seen: LinkReport | undefined, address: Address, published: readonly Address[]): boolean {
  if (seen?.state === 'removed') return true;
  if (seen?.state !== 'up' || seen.addresses.includes(address)) return false;
  return seen.addresses.some((other) => familyOf(other) === familyOf(address) || published.includes(other));
}

/** As many of each family as are judged. */
export function firstUsable(addresses: readonly Address[]): Address[] {
  const usable = [...new Set(addresses)].filter(isUsable);
  return FAMILIES.flatMap((family) =>
    usable.filter((address) => familyOf(address) === family).slice(0, MAX_REPORTED_ADDRESSES),
  );
}

export function isUsable(address: Address): boolean {
  return !UNUSABLE.some((prefix) => prefixContains(prefix, address));
}
