/** What the agent says of a pod's links. Pure. */
import type { KernelLink } from '../../linux/rtnetlink/links';
import { FAMILIES, familyOf } from '../../model/address';
import { isDead, type LinkReport, type PodReport } from '../../model/pod-report';
import { kernelLinkOf, type KernelLinks, MAX_LISTED_ADDRESSES, stateOf } from '../../sandbox/kernel-links';
import type { RecordedLink, SandboxRecord } from '../../state/sandbox-record';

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

export function reportLinks(
  records: readonly SandboxRecord[],
  kernel: KernelLinks,
  isCutOff: (link: KernelLink) => boolean,
): LinkReport[] {
  return readyLinksOf(records).map((recorded) => {
    const link = kernelLinkOf(recorded, kernel);
    const state = link?.up && isCutOff(link) ? 'no-carrier' : stateOf(recorded, kernel);
    const usable = kernel.addresses.flatMap((each) =>
      each.linkIndex === link?.index && each.state === 'usable' ? each.address : [],
    );
    // Those that it was given come first, so that they are never the ones left out.
    const given = recorded.identity?.addresses.filter((address) => usable.includes(address)) ?? [];
    return {
      attachment: recorded.attachment,
      interface: recorded.ifname,
      state,
      addresses: [...new Set([...given, ...usable])].slice(0, MAX_LISTED_ADDRESSES),
      carries: FAMILIES.filter((family) => state === 'up' && usable.some((own) => familyOf(own) === family)),
    };
  });
}

/** The earlier report, changed only where a link has died since. */
export function withNewlyDead(earlier: PodReport, now: PodReport): PodReport {
  const dead = new Map(now.links.filter(({ state }) => isDead(state)).map((link) => [keyOfLink(link), link]));
  return {
    ...earlier,
    links: earlier.links.map((link) => (isDead(link.state) ? link : (dead.get(keyOfLink(link)) ?? link))),
  };
}
