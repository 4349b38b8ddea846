/** Matching the entries of `network-status` with the kernel's links. Pure. */
import { type KernelLink, LOOPBACK_INDEX } from '../../../linux/rtnetlink/links';
import type { LinkReport } from '../../../model/api/pod-report';
import type { Address } from '../../../model/net/address';
import { isInterfaceName, PRIMARY } from '../../../model/net/interface-name';
import type { AttachmentName } from '../../../model/npwg/attachment-name';
import { type NetworkStatusEntry, podAddressesIn } from '../../../model/npwg/network-status';
import { MAX_NETWORKS } from '../../../model/npwg/networks-annotation';
import { type LinkIdentity, type RecordedLink, UNIDENTIFIED } from '../../../model/sandbox-record';
import {
  addressesOn,
  guestPortOf,
  identityOf,
  kernelLinkOf,
  MAX_LISTED_ADDRESSES,
  primaryAddressesOf,
  resembles,
  withIdentity,
} from '../../../proxy/links/identity';
import type { KernelLinks } from '../../../proxy/links/topology';
import { keyOfLink } from '../links/report';

export type SecondaryEntry = NetworkStatusEntry & { readonly attachment: AttachmentName };

export interface Evidence {
  readonly kernel: KernelLinks;
  /** `status.podIPs`, which the pod's owner can't write. */
  readonly podAddresses: readonly Address[];
  /** What the records hold so far, by `keyOfLink`. */
  readonly recorded: ReadonlyMap<string, RecordedLink>;
  /** What an agent last said of the pod, by `keyOfLink`. */
  readonly reported: ReadonlyMap<string, LinkReport>;
}

/**
 * Going by the names alone. One that is the default may be a secondary link that has the default route.
 * The pod's owner can write any number, so there are at most as many as a pod may have.
 */
export function secondaryEntriesOf(entries: readonly NetworkStatusEntry[]): SecondaryEntry[] {
  return entries
    .filter(
      (entry): entry is SecondaryEntry =>
        entry.attachment !== undefined &&
        (entry.interface === undefined
          ? !entry.isDefault
          : isInterfaceName(entry.interface) && entry.interface !== PRIMARY && entry.interface !== 'lo'),
    )
    .slice(0, MAX_NETWORKS);
}

/** While a sandbox is made again, `network-status` and `status.podIPs` both describe the one before. */
export function isOfAnotherSandbox(entries: readonly NetworkStatusEntry[], kernel: KernelLinks): boolean {
  const claimed = new Set(podAddressesIn(entries));
  const canTell = claimed.size > 0 && Boolean(primaryAddressesOf(kernel)?.length);
  return canTell && !kernel.addresses.some(({ address }) => claimed.has(address));
}

/** Gives nothing for an entry that stands for the primary interface, or for nothing at all. */
export function matchLink(entry: SecondaryEntry, evidence: Evidence): RecordedLink | undefined {
  const { kernel, podAddresses, recorded } = evidence;
  const { attachment } = entry;
  const claimed = {
    mac: entry.mac?.replaceAll(':', ''),
    addresses: entry.addresses.slice(0, MAX_LISTED_ADDRESSES),
  };
  const named = kernel.links.find(({ name }) => name === entry.interface);
  const held = kernel.addresses.find(({ address }) => claimed.addresses.includes(address));
  const holder = held && kernel.links.find(({ index }) => index === held.linkIndex);
  const ifname = entry.interface ?? holder?.name;
  if (ifname === undefined) return undefined;

  const known = recorded.get(keyOfLink({ attachment, interface: ifname })) ?? { attachment, ifname };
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
  const state = reported.get(keyOfLink({ attachment, interface: ifname }))?.state ?? 'none';
  if (state !== 'none') return { ...known, identity: claimed };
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
