/** Finds addresses that two pods have on one network. */
import { type Address, formatAddress } from '../model/net/address';
import { balancerOfGateway, mayAttach } from '../model/npwg/attachment-access';
import type { AttachmentName } from '../model/npwg/attachment-name';
import { INSTANCE_LABEL } from '../model/api/names';
import { append } from '../model/groups';
import type { Problem } from '../model/problem';
import type { Labels } from '../model/selector';

/** A pod's owner writes its `network-status`, and could list addresses by the ten thousand. */
const MAX_ADDRESSES_PER_POD = 512;

/** A pod that hasn't finished. */
export interface AddressedPod {
  readonly namespace: string;
  readonly name: string;
  readonly labels: Labels;
  readonly nodeName?: string;
  readonly terminating: boolean;
  readonly requested: readonly AttachmentName[];
  readonly links: readonly {
    readonly attachment: AttachmentName;
    readonly addresses: readonly Address[];
    readonly unlisted?: readonly Address[];
    readonly confirmed?: boolean;
  }[];
}

export interface AddressUse {
  readonly attachment: AttachmentName;
  readonly address: Address;
}

export interface PodAddress<Pod = AddressedPod> extends AddressUse {
  readonly pod: Pod;
  /** Whether `network-status` has it. */
  readonly listed: boolean;
  /** Whether the pod's agent confirms the link. Absent if it can't tell. */
  readonly confirmed?: boolean;
}

export interface Duplicate<Pod = AddressedPod> extends PodAddress<Pod> {
  /** One other pod's use of the address, in the same namespace if there is one. */
  readonly other: PodAddress<Pod>;
}

export interface AttachmentLookup {
  networkOf(attachment: AttachmentName): string;
  attachment(
    name: AttachmentName,
  ): { readonly sharedLink?: string; readonly allowedNamespaces: readonly string[] } | undefined;
  /** Gives `undefined` for a node without Byway's namespace isolation. */
  globalNamespacesOn(node: string): readonly string[] | undefined;
}

/** None for a pod that is terminating: its sandbox may be gone, and its addresses rightly another's. */
export function addressUsesOf<Pod extends AddressedPod>(pod: Pod): PodAddress<Pod>[] {
  if (pod.terminating) return [];
  const isGateway = balancerOfGateway(pod) !== undefined;
  return pod.links
    .flatMap(({ attachment, addresses, unlisted = [], confirmed }) =>
      // Gateways pass their shared addresses between them.
      [...addresses, ...(isGateway ? [] : unlisted)].map((address, index) => ({
        pod,
        attachment,
        address,
        confirmed,
        listed: index < addresses.length,
      })),
    )
    .slice(0, MAX_ADDRESSES_PER_POD);
}

/**
 * Gives each use of an address that another pod has on the same network, or on the same link of the nodes.
 * A use that may be forged counts only within its namespace.
 */
export function duplicateAddresses<Pod extends AddressedPod>(
  uses: Iterable<PodAddress<Pod>>,
  cluster: AttachmentLookup,
): Duplicate<Pod>[] {
  const inNamespace = new Map<string, PodAddress<Pod>[]>();
  const inCluster = new Map<string, PodAddress<Pod>[]>();
  for (const use of uses) {
    const link = cluster.attachment(use.attachment)?.sharedLink;
    const places = [`network ${cluster.networkOf(use.attachment)}`, ...(link ? [`link ${link}`] : [])];
    for (const place of places) {
      append(inNamespace, `${use.pod.namespace} ${place} ${use.address}`, use);
      if (isCredible(use, cluster)) append(inCluster, `${place} ${use.address}`, use);
    }
  }
  const found = new Map<PodAddress<Pod>, Duplicate<Pod>>();
  for (const group of [...inNamespace.values(), ...inCluster.values()]) {
    if (group.length < 2) continue;
    // Pods may add one address to their links on purpose, as keepalived does. So one of the two must be listed.
    const [any, listed] = [twoHolders(group), twoHolders(group.filter((use) => use.listed))];
    for (const use of group) {
      const other = (use.listed ? any : listed).find(({ pod }) => holderOf(pod) !== holderOf(use.pod));
      if (other && !found.has(use)) found.set(use, { ...use, other });
    }
  }
  return [...found.values()];
}

/** A request is only a pod's own word too, as it can be added after the start. So isolation must allow it. */
export function isCredible(
  {
    pod,
    attachment,
    confirmed,
  }: Pick<
    PodAddress<Pick<AddressedPod, 'namespace' | 'name' | 'nodeName' | 'requested'>>,
    'pod' | 'attachment' | 'confirmed'
  >,
  cluster: AttachmentLookup,
): boolean {
  if (confirmed !== undefined) return confirmed;
  return pod.requested.includes(attachment) && mayBeOn(pod, attachment, cluster);
}

/** Whether namespace isolation, if the pod's node has Byway's, lets it use the attachment. */
export function mayBeOn(
  pod: Pick<AddressedPod, 'namespace' | 'name' | 'nodeName'>,
  attachment: AttachmentName,
  cluster: AttachmentLookup,
): boolean {
  const open = cluster.globalNamespacesOn(pod.nodeName ?? '');
  return (
    !open ||
    balancerOfGateway(pod) !== undefined ||
    mayAttach(pod, attachment, cluster.attachment(attachment) ?? {}, open)
  );
}

/** The two launcher pods of a migrating virtual machine are one holder. */
function holderOf({ namespace, name, labels }: AddressedPod): string {
  const machine = labels[INSTANCE_LABEL];
  return machine ? `${namespace} ${machine}` : `${namespace}/${name}`;
}

/** Enough for each use to find one that is another's. */
function twoHolders<Use extends PodAddress>(uses: readonly Use[]): Use[] {
  const first = firstByName(uses);
  if (!first) return [];
  const second = firstByName(uses.filter(({ pod }) => holderOf(pod) !== holderOf(first.pod)));
  return second ? [first, second] : [first];
}

function firstByName<Use extends PodAddress>(uses: readonly Use[]): Use | undefined {
  let first: Use | undefined;
  for (const use of uses) if (!first || fullName(use.pod) < fullName(first.pod)) first = use;
  return first;
}

function fullName({ namespace, name }: AddressedPod): string {
  return `${namespace}/${name}`;
}

/** `readable` is the namespace whose pods' names the reader may learn. Absent: all. */
export function addressGivenTwice(
  { attachment, address, listed, other }: Duplicate,
  readable?: string,
): Problem {
  const text = formatAddress(address);
  const { namespace, nodeName = '' } = other.pod;
  const isNamed = readable === undefined || readable === namespace;
  const who = isNamed ? `Pod ${fullName(other.pod)}` : `A pod of namespace ${namespace} on node ${nodeName}`;
  const where = other.attachment === attachment ? attachment : `the same network as ${attachment}`;
  return {
    reason: 'DuplicateAddress',
    dedupKey: `${attachment} ${text}`,
    cause: `${who} also has the address ${text} on ${where}, so connections to or from either pod fail or reach the wrong one`,
    cure:
      listed && other.listed
        ? `Give the network's attachments an "ipam" with "type": "byway" and the same "network_name", or ranges that don't overlap; then recreate one of the pods`
        : `Remove it from the link of the pod whose network-status doesn't list it`,
  };
}
