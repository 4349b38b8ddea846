/** Finds addresses that two pods have on one network. */
import { type Address, formatAddress } from './address';
import type { AttachmentName } from './attachment-name';
import { append } from './groups';
import type { Mistake } from './mistake';
import type { Labels } from './selector';

/** KubeVirt gives a launcher pod the UID of its virtual machine. */
const VIRTUAL_MACHINE_LABEL = 'kubevirt.io/created-by';
/** A pod's owner writes its `network-status`, and could list addresses by the ten thousand. */
const MAX_ADDRESSES_PER_POD = 512;

/** A pod that hasn't finished. */
export interface AddressedPod {
  readonly namespace: string;
  readonly name: string;
  readonly labels: Labels;
  readonly terminating: boolean;
  readonly links: readonly { readonly attachment: AttachmentName; readonly addresses: readonly Address[] }[];
}

export interface AddressUse<Pod> {
  readonly pod: Pod;
  readonly attachment: AttachmentName;
  readonly address: Address;
}

export interface Duplicate<Pod> extends AddressUse<Pod> {
  readonly mistake: Mistake;
}

/** None for a pod that is terminating: its sandbox may be gone, and its addresses rightly another's. */
export function addressUsesOf<Pod extends AddressedPod>(pod: Pod): AddressUse<Pod>[] {
  if (pod.terminating) return [];
  return pod.links
    .flatMap(({ attachment, addresses }) => addresses.map((address) => ({ pod, attachment, address })))
    .slice(0, MAX_ADDRESSES_PER_POD);
}

/** Gives each use of an address that another pod has on the same network. */
export function duplicateAddresses<Pod extends AddressedPod>(
  uses: Iterable<AddressUse<Pod>>,
  networkOf: (attachment: AttachmentName) => string,
): Duplicate<Pod>[] {
  const groups = new Map<string, AddressUse<Pod>[]>();
  for (const use of uses) append(groups, `${networkOf(use.attachment)} ${use.address}`, use);
  return [...groups.values()].flatMap((group) => {
    const first = firstByName(group);
    const second = firstByName(group.filter(({ pod }) => holderOf(pod) !== (first && holderOf(first))));
    if (!first || !second) return [];
    return group.map((use) => ({
      ...use,
      mistake: addressGivenTwice(use, holderOf(use.pod) === holderOf(first) ? second : first),
    }));
  });
}

/** The two launcher pods of a migrating virtual machine are one holder. */
function holderOf({ namespace, name, labels }: AddressedPod): string {
  const machine = labels[VIRTUAL_MACHINE_LABEL];
  return machine ? `${namespace} ${machine}` : `${namespace}/${name}`;
}

function firstByName(uses: readonly AddressUse<AddressedPod>[]): AddressedPod | undefined {
  let first: AddressedPod | undefined;
  for (const { pod } of uses) if (!first || fullName(pod) < fullName(first)) first = pod;
  return first;
}

function fullName({ namespace, name }: AddressedPod): string {
  return `${namespace}/${name}`;
}

function addressGivenTwice({ attachment, address }: AddressUse<unknown>, other: AddressedPod): Mistake {
  const text = formatAddress(address);
  return {
    reason: 'DuplicateAddress',
    subject: `${attachment} ${text}`,
    cause: `Pod ${fullName(other)} also has the address ${text} on ${attachment}, so connections to or from either pod fail or reach the wrong one`,
    cure: "Give the network an IPAM plugin that spans nodes, such as whereabouts, or ranges that don't overlap; then recreate one of the pods",
  };
}
