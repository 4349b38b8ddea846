/** Pods that namespace isolation would refuse if they started now. */
import { keyOf } from '../../kube/objects';
import { balancerOfGateway, commandToOpen, mayAttach } from '../../model/npwg/attachment-access';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { append } from '../../model/groups';
import { warning } from '../check';
import { some } from '../output/words';
import { agentOn } from './daemons';
import type { ClusterFacts } from './facts';
import type { PodFacts } from './pods';
import type { Problem } from '../../model/problem';

export interface RefusedPod {
  readonly namespace: string;
  readonly name: string;
  readonly node: string;
  readonly attachment: AttachmentName;
}

export function refusedPods(facts: ClusterFacts, pods: readonly PodFacts[]): RefusedPod[] {
  const { daemons, balancers, attachmentFacts } = facts;
  return pods.flatMap((pod) => {
    const { namespace, name, nodeName: node = '' } = pod;
    const open = daemons && agentOn(daemons, node).globalNamespaces;
    if (!open || pod.hostNetwork || (!balancers && balancerOfGateway(pod))) return [];
    return [...new Set(pod.requested)].flatMap((attachment) => {
      const access = {
        allowedNamespaces: attachmentFacts?.get(attachment)?.allowedNamespaces,
        balancers: balancers
          ?.filter(({ status }) => status?.network === attachment)
          .map(({ metadata }) => metadata.name),
      };
      // Nothing is known of an attachment that the user may not read.
      if (!access.allowedNamespaces || mayAttach(pod, attachment, access, open)) return [];
      return { namespace, name, node, attachment };
    });
  });
}

/** One for each attachment, as a second command would undo the first. */
export function refusalProblems(
  { attachmentFacts }: ClusterFacts,
  refused: readonly RefusedPod[],
): Problem[] {
  const byAttachment = new Map<AttachmentName, RefusedPod[]>();
  for (const pod of refused) append(byAttachment, pod.attachment, pod);
  return [...byAttachment].map(([attachment, pods]) => {
    const access = { allowedNamespaces: attachmentFacts?.get(attachment)?.allowedNamespaces };
    const command = commandToOpen(
      attachment,
      access,
      pods.map(({ namespace }) => namespace),
    );
    return warning(
      'NextStartRefused',
      `Namespace isolation will refuse ${some(pods.map(keyOf))} the attachment ${attachment} at the next start`,
      `To allow it, run "${command}"`,
    );
  });
}
