import type { Prefix } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { NetworkKey, Networks } from '../../model/api/pod-network';
import type { CachedAttachment } from '../caches/attachments';
import type { CachedPool } from '../caches/custom';
import type { Lock } from './locks';

/** What decides which addresses there are to give. */
export interface Terrain {
  readonly networks: Networks;
  readonly attachments: ReadonlyMap<AttachmentName, CachedAttachment>;
  readonly serviceCIDRs: readonly { readonly name: string; readonly prefixes: readonly Prefix[] }[];
  readonly pools: readonly CachedPool[];
  /** Absent if the cluster lacks the IPAddress API. */
  readonly locks?: readonly Lock[];
}

export function attachmentsOn(
  { attachments, networks }: Terrain,
  network: NetworkKey,
): [AttachmentName, CachedAttachment][] {
  return [...attachments].filter(([name]) => networks.keyOf(name) === network);
}
