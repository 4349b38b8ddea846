/** What a Service's owner is told of its guests, and of the addresses that they and its pods report. */
import { familyOf, formatAddress } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { Problem } from '../../model/problem';
import type { BackendCandidate } from '../desired-endpoints';
import { describeBackend, isOlder } from '../objects/pod';
import type { AddressRefusal } from '../objects/pod-links';
import type { ServiceInfo } from '../objects/service';

export const CLIENT_ADDRESS_NOT_KEPT = 'ClientAddressNotKept';
export const ADDRESS_NOT_RESERVED = 'GuestAddressNotReserved';

const OWN_ADDRESS = 'Give it an address of its own';
const WORDS: Record<AddressRefusal['use'], readonly [why: string, cure: string]> = {
  taken: ['a pod or virtual machine of another namespace has it too', OWN_ADDRESS],
  allocated: ["Byway's IPAM has given it to another, or keeps it for one", OWN_ADDRESS],
  range: [
    "it lies in a range of the network's IPAM, which didn't give it",
    'Have it use the address from IPAM or one outside the range, or have that address excluded from the range',
  ],
  balancer: ["it is set aside for the network's load balancers", `${OWN_ADDRESS}, outside the AddressPools`],
  router: ["it is the network's router's", OWN_ADDRESS],
  'cluster-ip': ['it is set aside for ClusterIPs', `${OWN_ADDRESS}, outside the ServiceCIDRs`],
  primary: ["it is a node's, or a pod's on the primary network", OWN_ADDRESS],
  unknown: [
    "the controller hasn't published it, and you may not read all that decides",
    "If that lasts, read the Service's Events",
  ],
};

export function reportedAddressProblems(
  service: ServiceInfo,
  attachment: AttachmentName,
  candidates: readonly BackendCandidate[],
): Problem[] {
  const concerned = candidates
    .filter(({ pod, links }) => !pod.terminating && links.some((link) => link.refused ?? link.bridged))
    .sort((a, b) => (isOlder(a.pod, b.pod) ? -1 : 1));
  return [
    ...refusals(service, attachment, concerned),
    ...unprotectedAddress(attachment, concerned),
    ...clientAddressNotKept(service, concerned),
  ];
}

/** One for each cause, so that a guest can't make Events by the thousand. */
function refusals(
  { families }: ServiceInfo,
  attachment: AttachmentName,
  candidates: readonly BackendCandidate[],
): Problem[] {
  const problems = new Map<string, Problem>();
  for (const { pod, links } of candidates) {
    for (const { address, use, by } of links.flatMap((link) => link.refused ?? [])) {
      if (problems.has(use) || !families.includes(familyOf(address))) continue;
      const [why, cure] = WORDS[use];
      problems.set(use, {
        reason: 'AddressRefused',
        dedupKey: `${attachment} ${use} ${pod.guest ?? pod.name}`,
        cause: `The ${describeBackend(pod)} reports ${formatAddress(address)} on ${attachment}, and is no backend there: ${by ? `${by} has it too` : why}`,
        cure,
      });
    }
  }
  return [...problems.values()];
}

function unprotectedAddress(attachment: AttachmentName, candidates: readonly BackendCandidate[]): Problem[] {
  for (const { pod, links } of candidates) {
    const address = links.find((link) => link.unprotected)?.unprotected;
    if (!address) continue;
    return [
      {
        reason: ADDRESS_NOT_RESERVED,
        dedupKey: attachment,
        cause: `The ${describeBackend(pod)} has kept ${formatAddress(address)} through a migration, but its launcher was given another address, so IPAM may give this one to another pod`,
        cure: `Give ${attachment} Byway's IPAM and "allowPersistentIPs": true, and restart the virtual machine`,
      },
    ];
  }
  return [];
}

function clientAddressNotKept(
  { externalLocal }: ServiceInfo,
  candidates: readonly BackendCandidate[],
): Problem[] {
  const bridged = externalLocal && candidates.find(({ links }) => links.some((link) => link.bridged));
  if (!bridged) return [];
  return [
    {
      reason: CLIENT_ADDRESS_NOT_KEPT,
      dedupKey: '',
      cause: `The Service's backends don't see the client's address although externalTrafficPolicy is Local, as Byway can't give ${describeBackend(bridged.pod)} a way back through the gateway`,
      cure: "Set the policy to Cluster, or give the pods that need the client's address a Service without guests",
    },
  ];
}
