/** A KubeVirt guest as one backend, whichever launcher pod runs it. */
import type { ReporterRecord, RecordedAddress } from '../../model/api/reporter-records';
import { type Address, FAMILIES, type Family, ofFamily } from '../../model/net/address';
import type { GuestInterface, InstanceInfo } from '../objects/instance';
import { isOlder, type PodInfo } from '../objects/pod';
import type { PodLink } from '../objects/pod-links';
import { type Guest, isMigrating, readinessOf } from './guest-readiness';
import {
  type AddressClaim,
  type ClaimJudge,
  distinctOf,
  MAX_REPORTING_LINKS,
  recordedOn,
  type ReporterVerdict,
  withClaims,
} from './verdict';

/** A guest's interface, and the link that carries it in each launcher that has one. The active one's is first. */
interface GuestLink extends GuestInterface {
  readonly carriers: readonly { readonly pod: PodInfo; readonly link: PodLink }[];
}

/** Anyone can write the label, so the pod must be in the instance's namespace, and not one that it disowns. */
export function isLauncherOf(instance: InstanceInfo, { namespace, name, uid, launcher }: PodInfo): boolean {
  if (launcher?.instance !== instance.uid || namespace !== instance.namespace) return false;
  if (launcher.owner !== undefined) return launcher.owner === instance.uid;
  return instance.activePods.length === 0 || instance.activePods.includes(uid) || instance.targetPod === name;
}

/** Absent while none of these pods is its launcher. */
export function guestOf(instance: InstanceInfo, pods: Iterable<PodInfo>): Guest | undefined {
  const launchers = [...pods]
    .filter((pod) => isLauncherOf(instance, pod))
    .sort((a, b) => (isOlder(a, b) ? -1 : 1));
  const staying = launchers.filter(({ terminating }) => !terminating);
  const possible = staying.length > 0 ? staying : launchers;
  const active = possible.findLast(({ nodeName }) => nodeName === instance.nodeName) ?? possible[0];
  return active && { instance, active, launchers: [active, ...launchers.filter((pod) => pod !== active)] };
}

export function judgeGuest(
  guest: Guest,
  record: ReporterRecord | undefined,
  judge: ClaimJudge,
  nowMs: number,
): ReporterVerdict {
  const { instance, active } = guest;
  const migrating = isMigrating(guest, record);
  const guestLinks = guestLinksOf(guest);
  const judged = guestLinks.map((each) => judgeLink(each, record, judge, { migrating, guest }));
  const carrying = new Set(guestLinks.flatMap(({ carriers }) => carriers.map(({ link }) => link)));
  const { ready, expiresAtMs, ...remembered } = readinessOf(guest, record, nowMs);
  return {
    backend: {
      ...active,
      guest: instance.name,
      ready,
      terminating: active.terminating || instance.deleting || instance.state === 'ended',
      links: [...judged.map(({ link }) => link), ...active.links.filter((link) => !carrying.has(link))],
    },
    record: { addresses: judged.flatMap(({ accepted }) => accepted), ...remembered },
    expiresAtMs,
  };
}

/** Leaves out an interface that is still to be hot-plugged. */
function guestLinksOf({ instance, launchers }: Guest): GuestLink[] {
  const interfaces = instance.interfaces.slice(0, MAX_REPORTING_LINKS);
  return interfaces.flatMap((each) => {
    const position = interfaces.filter(({ attachment }) => attachment === each.attachment).indexOf(each);
    const carriers = launchers.flatMap((pod) => {
      const links = pod.links.filter(({ attachment }) => attachment === each.attachment);
      const named = each.podInterface && links.find((link) => link.interface === each.podInterface);
      const link = named ? named : links[position];
      return link ? { pod, link } : [];
    });
    // Multus leaves an attachment with an old cniVersion out of network-status.
    const isUnlisted =
      each.addresses.length > 0 && launchers.some(({ requested }) => requested.includes(each.attachment));
    return carriers.length > 0 || isUnlisted ? { ...each, carriers } : [];
  });
}

function judgeLink(
  guestLink: GuestLink,
  record: ReporterRecord | undefined,
  judge: ClaimJudge,
  { migrating, guest }: { migrating: boolean; guest: Guest },
): { link: PodLink; accepted: RecordedAddress[] } {
  const { attachment, name, carriers } = guestLink;
  const place = { attachment, link: name };
  const listedBy = (address: Address): string | undefined =>
    carriers.find(({ link }) => link.addresses.includes(address))?.pod.uid;
  const claims = FAMILIES.flatMap((family): AddressClaim[] => {
    const recorded = recordedOn(record, place, family);
    // Only a launcher that has gone can no longer say what it was given.
    const formerly = guest.launchers.some(({ uid }) => uid === recorded?.givenTo)
      ? undefined
      : recorded?.givenTo;
    return addressesToTry(guestLink, family, recorded, migrating).map((address) => {
      const isRecorded = address === recorded?.address;
      return {
        ...place,
        address,
        isRecorded,
        givenTo: listedBy(address) ?? (isRecorded ? formerly : undefined),
      };
    });
  });
  const own = carriers[0]?.link;
  // KubeVirt takes the target's link down to bridge it, and the source's goes with its pod.
  const dead = migrating && carriers.some(({ link }) => !link.dead) ? undefined : own?.dead;
  const bare = {
    attachment,
    interface: own?.interface,
    addresses: [],
    confirmed: own?.confirmed,
    bridged: true,
  };
  const { link, accepted } = withClaims(
    bare,
    guest.instance.state === 'ended' ? [] : claims,
    judge,
    guestLink.failure ?? dead,
  );
  const unprotected = accepted.find(({ address, givenTo }) => givenTo && !listedBy(address))?.address;
  const judged = link.addresses.filter((address) => !listedBy(address));
  return { link: { ...link, unprotected, judged }, accepted };
}

/** Best first. The recorded one comes before others that the guest adds, so that its endpoint stays. */
function addressesToTry(
  { addresses, fromGuestAgent, mac, carriers }: GuestLink,
  family: Family,
  recorded: RecordedAddress | undefined,
  migrating: boolean,
): Address[] {
  const reported = distinctOf(addresses, family);
  const given = carriers.flatMap(({ link }) => ofFamily(link.addresses, family) ?? []);
  if (reported.length === 0) {
    // An agent that isn't heard, as just after a migration, says nothing against the last known address.
    if (fromGuestAgent === false || (fromGuestAgent === undefined && migrating))
      return distinctOf([recorded?.address, given[0]], family);
    if (fromGuestAgent || addresses.length > 0) return [];
    return distinctOf([recorded?.givenTo ? recorded.address : undefined, given[0]], family);
  }
  // KubeVirt shows the launcher's address in place of the guest's, also where the guest has kept an earlier one.
  const isHidden =
    recorded?.givenTo !== undefined &&
    reported.every((address) =>
      carriers.some(({ pod, link }) => pod.uid !== recorded.givenTo && link.addresses.includes(address)),
    );
  return distinctOf(
    [
      recorded && (isHidden || reported.includes(recorded.address)) ? recorded.address : undefined,
      ...given.filter((address) => reported.includes(address)),
      ...reported.filter((address) => mac !== undefined && address.endsWith(interfaceIdOf(mac))),
      ...reported,
    ],
    family,
  );
}

/** Modified EUI-64. The status has no flags, so only this shows that an IPv6 address isn't a temporary one. */
function interfaceIdOf(mac: string): string {
  const first = (parseInt(mac.slice(0, 2), 16) ^ 2).toString(16).padStart(2, '0');
  return `${first}${mac.slice(2, 6)}fffe${mac.slice(6)}`;
}
