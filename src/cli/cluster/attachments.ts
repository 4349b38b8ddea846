import { missingParents } from '../../diagnosis/attachment-problems';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { ClusterFacts } from './facts';
import type { Problem } from '../../model/problem';

/** Why no new pod can start on the attachment. */
export function attachmentProblems(
  { attachmentFacts, daemons }: ClusterFacts,
  name: AttachmentName,
): Problem[] {
  const { invalid, parents = [] } = attachmentFacts?.get(name) ?? {};
  if (invalid) return [invalid];
  // An agent that is down hasn't looked for a link that was named since.
  const reports = (daemons?.agents ?? []).flatMap(({ state, missingParents: missing }) =>
    state !== 'Down' && missing ? [missing] : [],
  );
  return missingParents(name, parents, reports);
}

/** Whether an agent reports Multus: on this node, or without one on any. */
export function hasMultus({ daemons }: ClusterFacts, node?: string): boolean {
  return (daemons?.agents ?? []).some((agent) => agent.multus && agent.node === (node ?? agent.node));
}
