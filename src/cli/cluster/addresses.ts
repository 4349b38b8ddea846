/** Which pods have which addresses. Both indexes are made once for each gathering. */
import { keyOf } from '../../kube/objects';
import type { Address } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import {
  addressGivenTwice,
  addressUsesOf,
  duplicateAddresses,
  type AddressUse,
} from '../../diagnosis/duplicate-addresses';
import { append } from '../../model/groups';
import { withSeverity } from '../check';
import { attachmentLookupOf, type ClusterFacts } from './facts';
import type { PodFacts } from './pods';
import type { Problem } from '../../model/problem';

export type DuplicateUse = AddressUse & { readonly problem: Problem };

interface AddressIndexes {
  readonly holders: Map<string, PodFacts[]>;
  readonly duplicates: Map<string, DuplicateUse[]>;
}

const known = new WeakMap<ClusterFacts, AddressIndexes>();

/** The running pods that have this address on the attachment's network. */
export function holdersOf(facts: ClusterFacts, attachment: AttachmentName, address: Address): PodFacts[] {
  return indexesOf(facts).holders.get(`${facts.networks.keyOf(attachment)} ${address}`) ?? [];
}

/** The pod's addresses that another pod has too, each with an error. */
export function duplicatesOf(facts: ClusterFacts, pod: PodFacts): DuplicateUse[] {
  return indexesOf(facts).duplicates.get(keyOf(pod)) ?? [];
}

function indexesOf(facts: ClusterFacts): AddressIndexes {
  const earlier = known.get(facts);
  if (earlier) return earlier;
  const { networks } = facts;
  const pods = [...facts.pods.values()].flat();
  const indexes: AddressIndexes = { holders: new Map(), duplicates: new Map() };
  for (const pod of pods)
    for (const { attachment, addresses } of pod.interfaces)
      for (const address of addresses)
        if (attachment) append(indexes.holders, `${networks.keyOf(attachment)} ${address}`, pod);
  const uses = pods.flatMap(({ running }) => (running ? addressUsesOf(running) : []));
  const duplicates = duplicateAddresses(uses, attachmentLookupOf(facts));
  for (const duplicate of duplicates) {
    const { pod, attachment, address } = duplicate;
    const problem = addressGivenTwice(duplicate);
    const cause = `An address of ${keyOf(pod)} is given twice. ${problem.cause}`;
    append(indexes.duplicates, keyOf(pod), {
      attachment,
      address,
      problem: withSeverity('error', { ...problem, cause }),
    });
  }
  known.set(facts, indexes);
  return indexes;
}
