import type { ConditionState } from '../../kube/conditions';
import { isAttachmentName, type AttachmentName } from '../../model/npwg/attachment-name';
import type { Problem } from '../../model/problem';
import type { PodNetwork } from '../../model/api/pod-network';
import type { ControllerCaches } from '../caches/caches';
import { trueUnless } from '../status-writer';

export interface NetworkUsage {
  readonly pods: number;
  readonly services: number;
  /** Why it isn't Ready, the gravest first. */
  readonly problems: readonly Problem[];
}

export function usageOf(network: PodNetwork, caches: ControllerCaches): NetworkUsage {
  const { networks, podsByAttachment, servicesByAttachment } = caches;
  // Pods and Services may outlive their attachment.
  const known = new Set([
    ...network.attachments,
    ...caches.attachments.keys(),
    ...podsByAttachment.terms(),
    ...servicesByAttachment.terms(),
  ]);
  const claimed = [...known]
    .filter(isAttachmentName)
    .filter((each) => networks.claimants(each).some(({ name }) => name === network.name))
    .sort();
  const held = claimed.filter((attachment) => networks.keyOf(attachment) === network.name);
  const pods = new Set(held.flatMap((attachment) => [...podsByAttachment.get(attachment)]));
  const services = held.flatMap((attachment) =>
    [...servicesByAttachment.get(attachment)].filter(({ namespace }) =>
      networks.mayPublish(attachment, namespace),
    ),
  );
  return { pods: pods.size, services: services.length, problems: problemsOf(network, claimed, caches) };
}

function problemsOf(
  network: PodNetwork,
  claimed: readonly AttachmentName[],
  { networks, attachments }: ControllerCaches,
): Problem[] {
  const conflicts = claimed
    .filter((attachment) => networks.keyOf(attachment) !== network.name)
    .map((attachment) => ({
      reason: 'AttachmentConflict',
      cause: `Attachment ${attachment} belongs to the older PodNetwork ${networks.keyOf(attachment)}`,
      cure: 'Take it out of one of the two',
    }));
  const existing = claimed.filter((attachment) => attachments.get(attachment));
  const exists = (entry: string): boolean =>
    existing.some((each) => (entry.startsWith('*') ? each.endsWith(entry.slice(1)) : each === entry));
  const missing = network.attachments
    .filter((entry) => !exists(entry))
    .map((entry) => ({
      reason: 'AttachmentNotFound',
      cause: `No NetworkAttachmentDefinition matches ${entry}`,
      cure: `Create it, or correct spec.attachments${entry.startsWith('*') ? ' or spec.attachmentNamespaceSelector' : ''}`,
    }));
  return [...conflicts, ...missing];
}

export function conditionsOf({ pods, services, problems: [problem] }: NetworkUsage): ConditionState[] {
  const inUse = pods + services > 0;
  return [
    trueUnless('Ready', 'AttachmentsFound', problem),
    {
      type: 'InUse',
      holds: inUse,
      reason: inUse ? 'HasPodsOrServices' : 'Unused',
      message: inUse ? "It can't finish deleting while it has pods or Services." : '',
    },
  ];
}
