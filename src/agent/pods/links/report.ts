/** What the agent says of a pod's links. Pure. */
import { reportedLink } from '../../../attach/cni-result';
import type { KernelAddress, KernelLink } from '../../../linux/rtnetlink/links';
import { isDead, type LinkReport, type LinkState, type PodReport } from '../../../model/api/pod-report';
import { FAMILIES, type Family, familyOf } from '../../../model/net/address';
import type { RecordedLink, SandboxRecord } from '../../../model/sandbox-record';
import { isShared } from '../../../proxy/gateway/plan';
import {
  isBare,
  kernelLinkOf,
  MAX_LISTED_ADDRESSES,
  resembles,
  stateOf,
} from '../../../proxy/links/identity';
import type { KernelLinks } from '../../../proxy/links/topology';
import type { StoredRecord } from '../../../state/record-format';

/** The plugins that always give the pod a link in the kernel. */
const LINK_MAKERS = ['macvlan', 'ipvlan', 'bridge', 'vlan', 'ptp'];

type LinkName = Pick<LinkReport, 'attachment' | 'interface'>;

export function keyOfLink({ attachment, interface: ifname }: LinkName): string {
  return `${attachment} ${ifname}`;
}

/** Byway may stand both inside an attachment and after Multus, and so record one link twice. The newer counts. */
export function readyLinksOf(records: readonly SandboxRecord[]): RecordedLink[] {
  const all = records.flatMap(({ phase, links = [] }) => (phase === 'ready' ? links : []));
  const keyed = all.map((link) => [keyOfLink({ ...link, interface: link.ifname }), link] as const);
  return [...new Map(keyed).values()];
}

/** `earlier` is what was last said of these links, by this agent or the one before. */
export function reportLinks(
  records: readonly StoredRecord[],
  kernel: KernelLinks,
  isCutOff: (link: KernelLink) => boolean,
  earlier: readonly LinkReport[],
): LinkReport[] {
  const earlierOf = new Map(earlier.map((link) => [keyOfLink(link), link]));
  return readyLinksOf(records).map((recorded) => {
    const link = kernelLinkOf(recorded, kernel);
    let seen = stateOf(recorded, kernel);
    // A VLAN goes down with its parent, and can't be set up without it.
    if (link && isCutOff(link)) seen = 'no-carrier';
    if (seen === 'none' && hasVanished(recorded, records, kernel)) seen = 'removed';
    const before = earlierOf.get(keyOfLink({ ...recorded, interface: recorded.ifname }));
    const addressLost =
      seen !== 'bridged' &&
      isBare(recorded, link, kernel) &&
      before !== undefined &&
      lostWhileDead(before, seen);
    const state = addressLost && seen === 'up' ? 'no-address' : seen;
    const ranked = bestFirst(
      kernel.addresses.filter((each) => each.linkIndex === link?.index && each.state === 'usable'),
    );
    const usable = ranked.map(({ address }) => address);
    // Those that it was given come first, so that they are never the ones left out.
    const configured = ranked.flatMap(({ address, learned }) => (learned ? [] : address));
    const given = recorded.identity?.addresses.filter((address) => configured.includes(address)) ?? [];
    const addresses = [...new Set([...given, ...usable])].slice(0, MAX_LISTED_ADDRESSES);
    const unstable = ranked.flatMap((each) =>
      isUnstable(each) && addresses.includes(each.address) ? each.address : [],
    );
    return {
      attachment: recorded.attachment,
      interface: recorded.ifname,
      state,
      addresses,
      unstable: unstable.length > 0 ? unstable : undefined,
      carries: FAMILIES.filter((family) => state === 'up' && usable.some((own) => familyOf(own) === family)),
      addressLost: addressLost || undefined,
    };
  });
}

/** keepalived and its like add a shared address without a subnet, or as a further one of the pod's subnet. */
function isUnstable(address: KernelAddress): boolean {
  return address.secondary === true || (!address.learned && isShared(address));
}

/** One that a router or a server gave comes before one that was added by hand, which may be shared too. */
function bestFirst(addresses: readonly KernelAddress[]): KernelAddress[] {
  const rank = (each: KernelAddress): number =>
    (isUnstable(each) ? 4 : 0) + (each.deprecated ? 2 : 0) + (each.learned ? 0 : 1);
  const of = (family: Family): KernelAddress[] =>
    addresses.filter(({ address }) => familyOf(address) === family);
  // The kernel lists IPv6 addresses newest first.
  return [...of('IPv4'), ...of('IPv6').reverse()].sort((a, b) => rank(a) - rank(b));
}

/** For a link that has no address now. Those that went while it worked may have been taken into user space. */
function lostWhileDead(before: LinkReport, now: LinkState): boolean {
  return before.addressLost ?? (before.addresses.length > 0 && (isDead(before.state) || isDead(now)));
}

/** For a link that is recorded without an identity, and whose name no link has. It may only have been renamed. */
function hasVanished(
  { ifname }: RecordedLink,
  records: readonly StoredRecord[],
  kernel: KernelLinks,
): boolean {
  const delegation = records
    .flatMap(({ delegates }) => delegates?.delegations ?? [])
    .find((each) => each.ifname === ifname);
  if (!delegation || !LINK_MAKERS.some((type) => type === delegation.chain.plugins[0]?.type)) return false;
  const { mac, addresses } = reportedLink(delegation.result ?? {}, ifname);
  return !kernel.links.some((link) => resembles(link, { mac: mac?.replaceAll(':', ''), addresses }, kernel));
}

/** The earlier report, changed only where a link has died since. */
export function withNewlyDead(earlier: PodReport, now: PodReport): PodReport {
  const dead = new Map(now.links.filter(({ state }) => isDead(state)).map((link) => [keyOfLink(link), link]));
  return {
    ...earlier,
    links: earlier.links.map((link) => (isDead(link.state) ? link : (dead.get(keyOfLink(link)) ?? link))),
  };
}
