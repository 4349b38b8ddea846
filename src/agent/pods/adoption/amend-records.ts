/** Bringing a container's records in line with `network-status`. Pure. */
import { parsePodReport } from '../../../model/api/pod-report';
import { type Address, formatAddress } from '../../../model/net/address';
import type { AttachmentName } from '../../../model/npwg/attachment-name';
import { isAtLeast } from '../../../model/npwg/cni-versions';
import { readIpam } from '../../../model/npwg/ipam';
import { type RecordedLink, UNIDENTIFIED } from '../../../model/sandbox-record';
import { isString, objectInJson } from '../../../model/typed-json';
import { kernelLinkOf } from '../../../proxy/links/identity';
import type { KernelLinks } from '../../../proxy/links/topology';
import type { ContainerId } from '../../../model/container-id';
import type { StoredRecord } from '../../../state/record-format';
import { isSamePod, type LocalPod } from '../../view/local-pod';
import { keyOfLink } from '../links/report';
import type { FoundNetns } from './locate-netns';
import { matchLink, type SecondaryEntry } from './match-links';

/** Stands for the interface in the key of a record that no plugin call made. */
const ADOPTED = 'byway-adopted';
/** A link that is hot-plugged is in `network-status` this long after its ADD, at the latest. */
export const LISTING_MS = 5000;

export interface Adoption {
  readonly pod: LocalPod;
  readonly containerId: ContainerId;
  readonly place: FoundNetns;
  readonly entries: readonly SecondaryEntry[];
  readonly kernel: KernelLinks;
  readonly configOf: (attachment: AttachmentName) => string | undefined;
  /** The gateways in the result that Multus has cached for the link. */
  readonly cachedGatewaysOf: (link: RecordedLink) => readonly Address[] | undefined;
}

/** The container's records as they should be. None if they aren't the agent's to change. */
export function amendments(records: readonly StoredRecord[], adoption: Adoption): StoredRecord[] {
  const { pod, containerId, place } = adoption;
  const isOpen = (record: StoredRecord): boolean => record.phase === 'ready' && record.origin !== 'attached';
  if (!records.every((record) => isOpen(record) && isSamePod(record.pod, pod))) return [];
  const listed = listedLinks(records, adoption);
  const links = [...listed, ...records.flatMap((record) => unlistedLinks(record, listed, adoption))];

  // A link stays in the record of the call that saw it, whose DEL takes it away.
  const isHeldBy = (record: StoredRecord, { ifname }: RecordedLink): boolean =>
    record.ifname === ifname ||
    (ifname !== UNIDENTIFIED && (record.links ?? []).some((old) => old.ifname === ifname));
  const rest = links.filter((link) => !records.some((record) => isHeldBy(record, link)));
  const holder =
    records.find((record) => record.links === undefined) ??
    records.find(({ origin }) => origin === 'adopted');
  const amended = records.map((record) => {
    const own = links.filter((link) => isHeldBy(record, link) || (record === holder && rest.includes(link)));
    const observedLinks = firstSeen(
      [...(record.observedLinks ?? record.links ?? []), ...own],
      adoption.kernel,
    );
    return { ...record, links: own, observedLinks, netns: record === holder ? place.netns : record.netns };
  });
  if (holder || rest.length === 0) return amended;
  // The pod's owner can write the report, so this alone must not make the node look ill.
  const attached = !place.attachedByOther && parsePodReport(pod.report, pod.uid)?.attached;
  const delegatesLost = (records.length === 0 && attached) || undefined;
  // Without any of its links it has had its DEL, and nothing was lost.
  if (delegatesLost && rest.every(({ identity }) => identity?.index === undefined)) return [];
  const adopted: StoredRecord = {
    containerId,
    ifname: ADOPTED,
    origin: 'adopted',
    phase: 'ready',
    createdAt: new Date().toISOString(),
    pod: { namespace: pod.namespace, name: pod.name, uid: pod.runtimeUid },
    netns: place.netns,
    links: rest,
    observedLinks: firstSeen(rest, adoption.kernel),
    delegatesLost,
  };
  return [adopted, ...amended];
}

/** Of each link that the kernel has, the first entry. */
function firstSeen(links: readonly RecordedLink[], kernel: KernelLinks): RecordedLink[] {
  const first = new Map<number, RecordedLink>();
  for (const link of links) {
    const index = link.identity && kernelLinkOf(link, kernel)?.index;
    if (index !== undefined && !first.has(index)) first.set(index, link);
  }
  return [...first.values()];
}

function listedLinks(records: readonly StoredRecord[], adoption: Adoption): RecordedLink[] {
  const { pod, entries, kernel } = adoption;
  const recorded = records.flatMap(({ links = [] }) => links);
  const reported = parsePodReport(pod.report, pod.uid, pod.addresses)?.links ?? [];
  const evidence = {
    kernel,
    podAddresses: pod.addresses,
    // The newest counts.
    recorded: new Map(recorded.map((link) => [keyOfLink({ ...link, interface: link.ifname }), link])),
    reported: new Map(reported.map((link) => [keyOfLink(link), link])),
  };
  const links = new Map<string, RecordedLink>();
  for (const entry of entries) {
    const link = matchLink(entry, evidence);
    if (link)
      links.set(`${link.attachment} ${link.ifname}`, {
        ...link,
        gateways: link.gateways ?? gatewaysOf(link, entry, records, adoption),
      });
  }
  return [...links.values()];
}

/** Absent while nothing names any, so that an attachment that comes later still can. */
function gatewaysOf(
  link: RecordedLink,
  entry: SecondaryEntry,
  records: readonly StoredRecord[],
  { cachedGatewaysOf, configOf }: Adoption,
): readonly string[] | undefined {
  if (link.identity?.index === undefined) return undefined;
  // A call inside the attachment saw the result, whichever network it took the link to be on.
  const seen = records
    .find(({ ifname }) => ifname === link.ifname)
    ?.links?.find((old) => old.ifname === link.ifname);
  if (seen?.gateways && seen.identity?.index === link.identity.index) return seen.gateways;
  const cached = cachedGatewaysOf(link);
  const gateways = cached ?? [...(entry.gateways ?? []), ...readIpam(configOf(link.attachment)).gateways];
  return cached || gateways.length > 0 ? [...new Set(gateways)].map(formatAddress) : undefined;
}

/** The links of a plugin's record that stay although `network-status` lacks them. */
function unlistedLinks(
  record: StoredRecord,
  listed: readonly RecordedLink[],
  { kernel, configOf }: Adoption,
): RecordedLink[] {
  const isNew = Date.now() - Date.parse(record.createdAt) < LISTING_MS;
  return (record.origin === 'observed' ? (record.links ?? []) : []).filter((link) => {
    const index = kernelLinkOf(link, kernel)?.index;
    if (index === undefined || listed.some(({ identity }) => identity?.index === index)) return false;
    return (isNew && link.ifname === record.ifname) || isNeverListed(configOf(link.attachment));
  });
}

/** Multus leaves out an attachment whose results have no interfaces. */
function isNeverListed(text: string | undefined): boolean {
  const config = objectInJson(text);
  return config !== undefined && !(isString(config.cniVersion) && isAtLeast(config.cniVersion, '0.3.0'));
}
