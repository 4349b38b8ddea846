import type { Address, Prefix } from '../../model/net/address';
import type { NamedAddress } from '../../model/api/pod-address';
import type { Labels } from '../../model/selector';
import type { CachedBalancer, CachedClaim, CachedClass, CachedPool } from '../caches/custom-resources';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { NetworkKey, Networks } from '../../model/api/pod-network';
import type { AttachmentInfo } from '../../diagnosis/objects/attachment';
import type { AddressAllocation } from '../caches/address-allocations';
import type { IsolationCheck } from './isolation';

/** What the allocator decides addresses, bandwidth and ports from: the caches, as of one round. */
export interface AllocatorInput {
  readonly nowMs: number;
  readonly networks: Networks;
  readonly isolationProblem: IsolationCheck;
  readonly attachments: ReadonlyMap<AttachmentName, AttachmentInfo>;
  readonly serviceCIDRs: readonly { readonly name: string; readonly prefixes: readonly Prefix[] }[];
  readonly pools: readonly CachedPool[];
  /** Absent if the cluster lacks the IPAddress API. */
  readonly allocations?: readonly AddressAllocation[];
  readonly podAddresses: readonly NamedAddress[];
  readonly namespaces: { get(name: string): { readonly uid: string; readonly labels: Labels } | undefined };
  readonly classes: ReadonlyMap<string, CachedClass>;
  readonly balancers: readonly CachedBalancer[];
  /** By `namespace/name`. */
  readonly claims: ReadonlyMap<string, CachedClaim>;
  /** Those that ask to be reached from outside. */
  readonly services: readonly ServiceInfo[];
  /** Addresses that a gateway may still answer for, by its agent's last report. */
  readonly answered: ReadonlySet<Address>;
}

export function attachmentsOn(
  { attachments, networks }: AllocatorInput,
  network: NetworkKey,
): [AttachmentName, AttachmentInfo][] {
  return [...attachments].filter(([name]) => networks.keyOf(name) === network);
}
