/** Matching the entries of `network-status` with the kernel's links. Pure. */
import { type KernelLink, LOOPBACK_INDEX } from '../../linux/rtnetlink/links';
import type { Address } from '../../model/address';
import type { AttachmentName } from '../../model/attachment-name';
import type { NetworkStatusEntry } from '../../model/network-status';
import type { LinkReport } from '../../model/pod-report';
import {
  addressesOn,
  guestPortOf,
  identityOf,
  kernelLinkOf,
  type KernelLinks,
  MAX_LISTED_ADDRESSES,
  resembles,
  withIdentity,
} from '../../sandbox/kernel-links';
import { type LinkIdentity, type RecordedLink, UNIDENTIFIED } from '../../state/sandbox-record';

/** What every runtime calls the primary interface. */
export const PRIMARY = 'eth0';

export type SecondaryEntry = NetworkStatusEntry & { readonly attachment: AttachmentName };

export interface Evidence {
  readonly kernel: KernelLinks;
  /** `status.podIPs`, which the pod's owner can't write. */
  readonly podAddresses: readonly Address[];
  /** What the records hold so far. */
  readonly recorded: readonly RecordedLink[];
  /** What an agent last said of the pod. */
  readonly reported: readonly LinkReport[];
}

/** Going by the names alone. One that is the default may be a secondary link that has the default route. */
export function secondaryEntriesOf(entries: readonly NetworkStatusEntry[]): SecondaryEntry[] {
  return entries.filter(
    (entry): entry is SecondaryEntry =>
      entry.attachment !== undefined &&
      (entry.interface === undefined
        ? !entry.isDefault
        : entry.interface !== PRIMARY && entry.interface !== 'lo'),
  );
}

/** While a sandbox is made again, `network-status` and `status.podIPs` both describe the one before. */
export function isOfAnotherSandbox(entries: readonly NetworkStatusEntry[], kernel: KernelLinks): boolean {
  const claimed = entries.flatMap(({ isDefault, addresses }) => (isDefault ? addresses : []));
  const primary = kernel.links.find(({ name }) => name === PRIMARY);
  const canTell = claimed.length > 0 && primary !== undefined && addressesOn(primary, kernel).length > 0;
  return canTell && !kernel.addresses.some(({ address }) => claimed.includes(address));
}

/** Gives nothing for an entry that stands for the primary interface, or for nothing at all. */
export function bind(entry: SecondaryEntry, evidence: Evidence): RecordedLink | undefined {
  const { kernel, podAddresses, recorded } = evidence;
  const { attachment } = entry;
  const claimed = {
    mac: entry.mac?.replaceAll(':', ''),
    addresses: entry.addresses.slice(0, MAX_LISTED_ADDRESSES),
  };
  const named = kernel.links.find(({ name }) => name === entry.interface);
  const holder = kernel.links.find((link) => resembles(link, { addresses: claimed.addresses }, kernel));
  const ifname = entry.interface ?? holder?.name;
  if (ifname === undefined) return undefined;

  const known = recorded.find((link) => link.attachment === attachment && link.ifname === ifname) ?? {
    attachment,
    ifname,
  };
  const wasSeen = known.identity !== undefined;
  const same = wasSeen ? kernelLinkOf(known, kernel) : undefined;
  const link = same ?? guestPortOf(ifname, kernel) ?? choose({ named, holder }, claimed, wasSeen, kernel);
  if ([link, named].some((each) => each && isPrimary(each, kernel, podAddresses))) return undefined;
  if (same) return withIdentity(known, kernel);
  if (link) return { ...(wasSeen ? { attachment, ifname } : known), identity: identityOf(link, kernel) };
  return wasSeen ? known : withoutLink(known, claimed, named !== undefined, evidence);
}

function withoutLink(
  known: RecordedLink,
  claimed: LinkIdentity,
  isNameTaken: boolean,
  { reported }: Evidence,
): RecordedLink {
  const { attachment, ifname } = known;
  const wasThere = reported.some(
    (each) => each.attachment === attachment && each.interface === ifname && each.state !== 'none',
  );
  if (wasThere) return { ...known, identity: claimed };
  return isNameTaken ? { attachment, ifname: UNIDENTIFIED } : known;
}

/** `network-status` lags behind the kernel, so the link of that name may by now be another network's. */
function choose(
  { named, holder }: Record<'named' | 'holder', KernelLink | undefined>,
  claimed: LinkIdentity,
  isReplacement: boolean,
  kernel: KernelLinks,
): KernelLink | undefined {
  if (named && resembles(named, claimed, kernel)) return named;
  // Two networks may have one subnet, so a link of another name must not have another hardware address.
  if (holder && !isReplacement && (claimed.mac === undefined || holder.mac === claimed.mac)) return holder;
  const isContradicted = named && claimed.addresses.length > 0 && addressesOn(named, kernel).length > 0;
  const canBeMatched = claimed.mac !== undefined || claimed.addresses.length > 0;
  return isContradicted || (isReplacement && canBeMatched) ? undefined : named;
}

function isPrimary(link: KernelLink, kernel: KernelLinks, podAddresses: readonly Address[]): boolean {
  return (
    link.name === PRIMARY ||
    link.index === LOOPBACK_INDEX ||
    resembles(link, { addresses: podAddresses }, kernel)
  );
}
