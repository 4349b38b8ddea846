import type { AttachmentName } from '../model/npwg/attachment-name';
import type { ContainerId } from '../model/container-id';
import type { StoredRecord } from '../state/record-format';

/** What clean-up found or did for one record. docs/cleanup.md explains each outcome. */
export interface Finding {
  readonly containerId: ContainerId;
  readonly ifname?: string;
  /** `namespace/name`. */
  readonly pod?: string;
  readonly attachments?: readonly AttachmentName[];
  readonly outcome:
    // Only in a dry run, or with `keepDamaged`.
    | ('garbage' | 'damaged' | 'programmed')
    // Done.
    | ('collected' | 'set-aside' | 'unprogrammed')
    // Left for a later run.
    | ('failed' | 'busy' | 'unseen' | 'newer');
  readonly detail: string;
}

export function findingFor(record: StoredRecord, outcome: Finding['outcome'], detail: string): Finding {
  const { containerId, ifname, pod, delegates, links } = record;
  const attachments = (delegates?.delegations ?? links ?? []).map(({ attachment }) => attachment);
  return { containerId, ifname, pod: pod && `${pod.namespace}/${pod.name}`, attachments, outcome, detail };
}

export function describeFinding({ containerId, pod, detail }: Finding): string {
  const container = `container ${containerId.slice(0, 13)}`;
  return `${pod === undefined ? container : `pod ${pod} (${container})`}: ${detail}`;
}
