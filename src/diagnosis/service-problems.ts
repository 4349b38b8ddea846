import { FAMILIES, type Family, familyOf, parseAddresses } from '../model/net/address';
import { splitAttachmentName, type AttachmentName } from '../model/npwg/attachment-name';
import type { Problem } from '../model/problem';
import { Annotation, KUBERNETES_SLICE_MANAGER, Label } from '../model/api/names';
import type { LinkFailure } from './objects/pod-links';
import { isOlder, type PodInfo } from './objects/pod';
import type { ServiceInfo } from './objects/service';
import type { SliceInfo } from './objects/slice';
import type { BackendCandidate } from './desired-endpoints';

const MIRRORING_MANAGER = 'endpointslicemirroring-controller.k8s.io';

export function networkNotFound(attachment: AttachmentName): Problem {
  const { namespace, name } = splitAttachmentName(attachment);
  return {
    reason: 'NetworkNotFound',
    cause: `There is no NetworkAttachmentDefinition ${name} in namespace ${namespace}`,
    cure: `Create it, or correct the annotation ${Annotation.ServiceNetwork}; one in another namespace is written namespace/name`,
  };
}

export function networkNotAllowed({ namespace }: ServiceInfo, podNetwork: string): Problem {
  return {
    reason: 'NetworkNotAllowed',
    cause: `PodNetwork ${podNetwork} doesn't let namespace ${namespace} publish Services`,
    cure: "Ask an administrator to label the namespace to match the PodNetwork's serviceNamespaceSelector",
  };
}

/**
 * Names one pod for each kind of problem: the oldest, which pods that are merely starting can't displace.
 * `isOnNetwork` says which attachments are one network with the Service's.
 */
export function podProblems(
  attachment: AttachmentName,
  candidates: readonly BackendCandidate[],
  isOnNetwork = (other: AttachmentName): boolean => other === attachment,
): Problem[] {
  const withoutAddress = candidates
    .filter((each) => !hasAddress(each) && !hasRefused(each) && !each.pod.terminating)
    .sort((a, b) => (isOlder(a.pod, b.pod) ? -1 : 1));
  const problems = new Map<string, Problem>();
  for (const candidate of withoutAddress) {
    const { reason, kind = '', why, cure } = whyNoAddress(attachment, candidate, isOnNetwork);
    if (problems.has(reason + kind)) continue;
    const cause = `${suchAs(candidate.pod)} are left out: ${why}`;
    problems.set(reason + kind, { reason, dedupKey: `${attachment} ${kind}`.trim(), cause, cure });
  }
  return [...problems.values()];
}

function whyNoAddress(
  attachment: AttachmentName,
  { pod, links }: BackendCandidate,
  isOnNetwork: (other: AttachmentName) => boolean,
): { reason: string; kind?: string; why: string; cure: string } {
  if (pod.garbled !== undefined) {
    return {
      reason: 'InvalidNetworkStatus',
      why: `the annotation ${Annotation.NetworkStatus} can't be read, as ${pod.garbled}`,
      cure: 'Recreate the pods, and let nothing else write that annotation',
    };
  }
  if (links.length > 0 && pod.guest !== undefined) {
    return {
      reason: 'GuestsWithoutAddress',
      why: `neither their VirtualMachineInstance nor their launcher shows a usable address on ${attachment}`,
      cure: 'Run qemu-guest-agent in the guests and give them an address, or give the attachment an IPAM plugin',
    };
  }
  if (links.length > 0) {
    return {
      reason: 'PodsWithoutAddress',
      why: `their interface on ${attachment} has no usable address`,
      cure: 'Give the attachment an IPAM plugin, or the pods an address',
    };
  }
  const reason = 'PodsNotOnNetwork';
  if (pod.hostNetwork) {
    const why = "they use the host's network, and so get no interface of their own";
    return { reason, kind: 'host', why, cure: 'Run them without hostNetwork' };
  }
  if (pod.badRequest !== undefined) {
    const cure = 'Correct that annotation, and recreate them';
    return { reason, kind: 'unreadable', why: `Byway can't ${pod.badRequest}`, cure };
  }
  if (pod.requested.some(isOnNetwork)) {
    return {
      reason,
      kind: 'requested',
      why: `they ask for ${attachment}, but their network-status shows no interface on it`,
      cure: "Recreate them if they started before Byway or Multus was on their node, or before they asked; otherwise check their node's agent",
    };
  }
  return {
    reason,
    why: `their network-status shows no interface on ${attachment}`,
    cure: `Add ${attachment} to their annotation ${Annotation.Networks} and recreate them`,
  };
}

const FAILURE_WORDS: Partial<Record<LinkFailure, string>> = {
  down: 'is down',
  'no-carrier': 'has no carrier',
  removed: 'is gone',
};

/** Names the oldest pod that is left out, in some family of the Service's, for having no live link. */
export function deadLinks(
  service: ServiceInfo,
  attachment: AttachmentName,
  candidates: readonly BackendCandidate[],
): Problem[] {
  const [oldest] = candidates
    .filter(({ pod, links }) => !pod.terminating && links.some((link) => link.failures))
    .flatMap(({ pod, links }) =>
      service.families.flatMap((family) => {
        const failures = links.filter((link) => link[family]).map((link) => link.failures?.[family]);
        return failures[0] && failures.every(Boolean) ? { pod, family, failure: failures[0] } : [];
      }),
    )
    .sort((a, b) => (isOlder(b.pod, a.pod) ? 1 : -1));
  if (!oldest) return [];
  const { pod, family, failure } = oldest;
  return [
    {
      reason: 'PodsWithDeadLink',
      dedupKey: attachment,
      cause: `${suchAs(pod)} are left out: their interface on ${attachment} ${FAILURE_WORDS[failure] ?? `has lost its ${family} address`}`,
      cure:
        failure === 'no-carrier'
          ? `Restore the link of node ${pod.nodeName ?? ''} to that network, and they return by themselves`
          : 'Restore it, or recreate the pods',
    },
  ];
}

function suchAs({ name, guest }: PodInfo): string {
  return guest === undefined
    ? `Selected pods, such as ${name},`
    : `Selected virtual machines, such as ${guest},`;
}

/** An address that was refused has a problem of its own. */
function hasRefused({ links }: BackendCandidate, family?: Family): boolean {
  return links.some(({ refused }) =>
    refused?.some(({ address }) => familyOf(address) === (family ?? familyOf(address))),
  );
}

export function missingFamilies(
  service: ServiceInfo,
  attachment: AttachmentName,
  candidates: readonly BackendCandidate[],
): Problem[] {
  if (!candidates.some(hasAddress)) return [];
  const missing = service.families.filter(
    (family) =>
      !candidates.some((each) => each.links.some((link) => link[family]) || hasRefused(each, family)),
  );
  // A headless Service without spec.selector gets both families unasked, so a missing one is no mistake.
  if (service.headless && missing.length < service.families.length) return [];
  // So does that of an Ingress's proxies, which is reached only at its outside addresses.
  const matter =
    Label.IngressProxy in service.labels ? parseAddresses(service.published.ingress).map(familyOf) : missing;
  return missing
    .filter((family) => matter.includes(family))
    .map((family) => ({
      reason: 'FamilyNotOnNetwork',
      cause: `The Service has no ${family} backends, as its pods have no ${family} address on ${attachment}`,
      cure: `Add an ${family} range to the attachment, or take ${family} out of spec.ipFamilies`,
    }));
}

/** Kubernetes keeps what it published for `spec.selector` after that is removed, and DNS goes on serving it. */
export function leftoverEndpoints(
  { namespace, name, headless, intent }: ServiceInfo,
  slices: readonly SliceInfo[],
): Problem[] {
  if (!intent.served || intent.backends.from === 'spec') return [];
  const live = (manager: string): string[] =>
    slices
      .filter((slice) => slice.manager === manager && slice.isLive)
      .map((slice) => `endpointslice/${slice.name}`);
  // Without any selector, the Endpoints object may be its owner's list of backends.
  const hasSelector = intent.backends.from !== 'slices';
  const left = live(KUBERNETES_SLICE_MANAGER).sort();
  if (left.length === 0 && !(hasSelector && live(MIRRORING_MANAGER).length > 0)) return [];
  // Mirrored slices go with the Endpoints object.
  const objects = hasSelector ? [`endpoints/${name}`, ...left] : left;
  return [
    {
      reason: 'LeftoverEndpoints',
      dedupKey: name,
      cause: `${headless ? 'DNS still answers with' : 'Ingress controllers still find'} primary addresses, from objects that Kubernetes made for spec.selector and left behind`,
      cure: `Delete them with "kubectl -n ${namespace} delete --ignore-not-found ${objects.join(' ')}"`,
    },
  ];
}

export function slicesRefused(message: string): Problem {
  return {
    reason: 'SlicesRefused',
    dedupKey: '',
    cause: `The Service's backends are out of date: ${message}`,
    cure: 'Lift the quota or admission policy that refuses its EndpointSlices',
  };
}

function hasAddress({ links }: BackendCandidate): boolean {
  return links.some((link) => FAMILIES.some((family) => link[family]));
}
