/** Which of the kernel's links a recorded one is now, and how it stands. */
import type { KernelLink } from '../../linux/rtnetlink/links';
import type { LinkState } from '../../model/api/pod-report';
import { type Address, familyOf } from '../../model/net/address';
import { PRIMARY } from '../../model/net/interface-name';
import type { LinkIdentity, RecordedLink } from '../../model/sandbox-record';
import type { KernelLinks } from './topology';

/** A pod with NET_ADMIN, or a gateway, can have any number. */
export const MAX_LISTED_ADDRESSES = 16;

export function addressesOn({ index }: KernelLink, kernel: KernelLinks): Address[] {
  return kernel.addresses.flatMap(({ linkIndex, address }) => (linkIndex === index ? address : []));
}

/** Absent if there is no primary interface. Empty if a runtime such as gVisor has taken every link's addresses. */
export function primaryAddressesOf(kernel: KernelLinks): Address[] | undefined {
  const primary = kernel.links.find(({ name }) => name === PRIMARY);
  return primary && addressesOn(primary, kernel);
}

/** Whether the link has this hardware address, or one of these addresses. */
export function resembles(link: KernelLink, { mac, addresses }: LinkIdentity, kernel: KernelLinks): boolean {
  return (
    (mac !== undefined && link.mac === mac) ||
    addressesOn(link, kernel).some((own) => addresses.includes(own))
  );
}

/**
 * A name alone is no proof once the link has been seen, as another network's link may have taken it. Nor is
 * an index, which a device keeps when it is moved in.
 */
export function kernelLinkOf(
  { ifname, identity }: RecordedLink,
  kernel: KernelLinks,
): KernelLink | undefined {
  const named = kernel.links.find(({ name }) => name === ifname);
  if (identity === undefined) return named && (guestPortOf(ifname, kernel) ?? named);
  const same = kernel.links.find(({ index }) => index === identity.index);
  if (same && (same === named || same.bridge !== undefined || resembles(same, identity, kernel))) return same;
  return named && resembles(named, identity, kernel) ? named : undefined;
}

/** KubeVirt renames `net1` to `net1-nic`, and `podabc` to `abc-nic`, and leaves a dummy under the old name. */
export function guestPortOf(ifname: string, { links }: KernelLinks): KernelLink | undefined {
  const names = [`${ifname}-nic`, `${ifname.replace(/^pod/, '')}-nic`];
  return links.find(({ name, bridge }) => bridge !== undefined && names.includes(name));
}

export function identityOf(link: KernelLink, kernel: KernelLinks): LinkIdentity {
  return {
    index: link.index,
    mac: link.mac,
    addresses: addressesOn(link, kernel).slice(0, MAX_LISTED_ADDRESSES),
  };
}

/** Notes which link it is, if the kernel has it and that isn't noted yet. */
export function withIdentity(recorded: RecordedLink, kernel: KernelLinks): RecordedLink {
  const link = kernelLinkOf(recorded, kernel);
  if (link === undefined || link.index === recorded.identity?.index) return recorded;
  return { ...recorded, identity: identityOf(link, kernel) };
}

export function stateOf(recorded: RecordedLink, kernel: KernelLinks): LinkState {
  const link = kernelLinkOf(recorded, kernel);
  if (link === undefined) return recorded.identity ? 'removed' : 'none';
  if (link.up && !link.hasCarrier) return 'no-carrier';
  const isPlaceholder =
    link.kind === 'dummy' &&
    !link.up &&
    kernel.links.some(({ bridge, kind }) => bridge !== undefined && kind !== 'tun');
  if (link.bridge !== undefined || isPlaceholder) return 'bridged';
  if (!link.up) return 'down';
  return hasLostIPv6(recorded, link, kernel) ? 'no-address' : 'up';
}

/** Whether a link that was given addresses has none, and not because the runtime took every link's. */
export function isBare(
  { identity }: RecordedLink,
  link: KernelLink | undefined,
  kernel: KernelLinks,
): boolean {
  return (
    Boolean(identity?.addresses.length) &&
    (link === undefined || addressesOn(link, kernel).length === 0) &&
    primaryAddressesOf(kernel)?.length !== 0
  );
}

/** The kernel drops IPv6 addresses when a link is set down, however briefly. It keeps IPv4 ones. */
function hasLostIPv6({ identity }: RecordedLink, link: KernelLink, kernel: KernelLinks): boolean {
  const given = identity?.addresses ?? [];
  if (given.length === 0 || given.some((address) => familyOf(address) === 'IPv4')) return false;
  const mayHaveGuest =
    primaryAddressesOf(kernel)?.length === 0 ||
    kernel.links.some(({ kind }) => kind === 'tun' || kind === 'bridge');
  return !mayHaveGuest && addressesOn(link, kernel).length === 0;
}
