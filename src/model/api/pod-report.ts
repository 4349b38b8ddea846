/** What a node's agent sees in a pod. It is the value of the pod's annotation `byway.dev/pod-status`. */
import {
  type Address,
  FAMILIES,
  type Family,
  formatAddress,
  parseAddress,
  parseAddresses,
} from '../net/address';
import { type AttachmentName, isAttachmentName } from '../npwg/attachment-name';
import { printable } from '../problem';
import { objectInJson, objectsIn, stringsIn } from '../typed-json';

/**
 * `down`: set down in the pod. `removed`: it was there, and is gone. `bridged`: handed to a guest.
 * `no-address`: it is up, but has lost its addresses, and not to a guest. `none`: the kernel never had a link of this name, as with DPDK.
 */
const LINK_STATES = ['up', 'down', 'no-carrier', 'removed', 'no-address', 'bridged', 'none'] as const;
export type LinkState = (typeof LINK_STATES)[number];

export interface LinkReport {
  readonly attachment: AttachmentName;
  /** As in `network-status`, even if the link was renamed. Empty while it isn't known which link is on the network. */
  readonly interface: string;
  readonly state: LinkState;
  /** The usable addresses that the kernel has on it, best first. */
  readonly addresses: readonly Address[];
  /** Those of them that are temporary, or look shared between pods. They never make the pod a backend. */
  readonly unstable?: readonly Address[];
  /** The families in which the pod's connections to its network's Services can leave by this link. */
  readonly carries: readonly Family[];
  /** Its addresses went while it was dead, so it stays dead until it has one again. */
  readonly addressLost?: true;
}

export interface PodReport {
  /** A primary address of the sandbox that it describes. A pod keeps its UID when that is made again. */
  readonly podIP?: Address;
  readonly links: readonly LinkReport[];
  /** Why the pod's rules and routes are not as planned. Absent when they are. */
  readonly problem?: string;
  /** Why a policy or a Service's visibility doesn't hold in it as written. It can follow "The pod". */
  readonly policyProblem?: string;
  /** Byway attached the links, and not Multus. */
  readonly attached?: true;
}

/** Whether nothing can reach the pod by a link in this state. */
export function isDead(state: LinkState): boolean {
  return state === 'down' || state === 'no-carrier' || state === 'removed' || state === 'no-address';
}

/** The pod's UID is part of it, so that a copy of the pod doesn't inherit the report. */
export function formatPodReport(
  uid: string,
  { podIP, links, problem, policyProblem, attached }: PodReport,
): string {
  const spelled = links.map((link) => ({
    ...link,
    addresses: link.addresses.map(formatAddress),
    unstable: link.unstable?.map(formatAddress),
  }));
  return JSON.stringify({
    uid,
    podIP: podIP && formatAddress(podIP),
    links: spelled,
    problem,
    policyProblem,
    attached,
  });
}

/**
 * Whoever may edit the pod may have written it, so what makes no sense is left out. Given the pod's `status.podIPs`,
 * it also leaves out the report of an earlier sandbox.
 */
export function parsePodReport(
  text: string | undefined,
  uid: string,
  podAddresses: readonly Address[] = [],
): PodReport | undefined {
  const report = objectInJson(text);
  if (report?.uid !== uid) return undefined;
  const podIP = typeof report.podIP === 'string' ? parseAddress(report.podIP) : undefined;
  if (podIP !== undefined && podAddresses.length > 0 && !podAddresses.includes(podIP)) return undefined;
  const links = objectsIn(report.links).flatMap((link) => {
    const state = LINK_STATES.find((each) => each === link.state);
    if (!state || !isAttachmentName(link.attachment) || typeof link.interface !== 'string') return [];
    return {
      attachment: link.attachment,
      interface: printable(link.interface),
      state,
      addresses: parseAddresses(stringsIn(link.addresses)),
      unstable: link.unstable === undefined ? undefined : parseAddresses(stringsIn(link.unstable)),
      carries: FAMILIES.filter((family) => stringsIn(link.carries).includes(family)),
      addressLost: link.addressLost === true || undefined,
    };
  });
  return {
    podIP,
    links,
    problem: typeof report.problem === 'string' ? printable(report.problem) : undefined,
    policyProblem: typeof report.policyProblem === 'string' ? printable(report.policyProblem) : undefined,
    attached: report.attached === true || undefined,
  };
}
