import { Annotation } from '../model/api/names';
import type { AttachmentName } from '../model/npwg/attachment-name';
import type { Policy } from '../model/policy/policy';
import type { Problem } from '../model/problem';

/** The first alone, as one object mustn't make Events by the thousand. */
export function unknownNetworks(
  { attachments }: Policy,
  exists: (attachment: AttachmentName) => boolean,
): Problem[] {
  return attachments
    .filter((attachment) => !exists(attachment))
    .slice(0, 1)
    .map((attachment) => ({
      reason: 'NetworkNotFound',
      cause: `The policy is for ${attachment}, and there is no such NetworkAttachmentDefinition`,
      cure: `Correct the annotation ${Annotation.PolicyFor}. A name without a namespace is in the policy's own`,
    }));
}
