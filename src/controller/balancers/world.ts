import type { Address, Prefix } from '../../model/address';
import type { AttachmentName } from '../../model/attachment-name';
import type { NetworkKey, Networks } from '../../model/pod-network';
import type { Labels } from '../../model/selector';
import type { Lock } from '../addresses/locks';
import type { CachedAttachment } from '../caches/attachments';
import type { CachedBalancer, CachedClaim, CachedClass, CachedPool } from '../caches/custom';
import type { CachedService } from '../caches/services';

/** All that the decisions about addresses, bandwidth and ports are made from. */
export interface World {
  readonly nowMs: number;
  readonly networks: Networks;
  readonly namespaces: { get(name: string): { readonly uid: string; readonly labels: Labels } | undefined };
  readonly attachments: ReadonlyMap<AttachmentName, CachedAttachment>;
  readonly serviceCIDRs: readonly { readonly name: string; readonly prefixes: readonly Prefix[] }[];
  readonly pools: readonly CachedPool[];
  readonly classes: ReadonlyMap<string, CachedClass>;
  readonly balancers: readonly CachedBalancer[];
  /** By `namespace/name`. */
  readonly claims: ReadonlyMap<string, CachedClaim>;
  /** Those that ask to be reached from outside. */
  readonly services: readonly CachedService[];
  /** Absent if the cluster lacks the IPAddress API. */
  readonly locks?: readonly Lock[];
  /** Addresses that a gateway may still answer for, by its agent's last report. */
  readonly answered: ReadonlySet<Address>;
}

export function attachmentsOn(world: World, network: NetworkKey): [AttachmentName, CachedAttachment][] {
  return [...world.attachments].filter(([name]) => world.networks.keyOf(name) === network);
}

/** The API server has checked the name's form. */
export function attachmentOf({ spec }: CachedClass | CachedPool): AttachmentName {
  return spec.network as AttachmentName;
}

/** A class that was made again for another network is not the one whose gateways these are. */
export function classOf(
  { spec, status }: CachedBalancer,
  classes: { get(name: string): CachedClass | undefined },
): CachedClass | undefined {
  const found = classes.get(spec.className);
  return status.network === undefined || status.network === found?.spec.network ? found : undefined;
}
