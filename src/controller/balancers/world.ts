import type { Address } from '../../model/net/address';
import type { Labels } from '../../model/selector';
import type { Terrain } from '../addresses/terrain';
import type { CachedBalancer, CachedClaim, CachedClass } from '../caches/custom';
import type { CachedService } from '../caches/services';

/** All that the decisions about addresses, bandwidth and ports are made from. */
export interface World extends Terrain {
  readonly nowMs: number;
  readonly namespaces: { get(name: string): { readonly uid: string; readonly labels: Labels } | undefined };
  readonly classes: ReadonlyMap<string, CachedClass>;
  readonly balancers: readonly CachedBalancer[];
  /** By `namespace/name`. */
  readonly claims: ReadonlyMap<string, CachedClaim>;
  /** Those that ask to be reached from outside. */
  readonly services: readonly CachedService[];
  /** Addresses that a gateway may still answer for, by its agent's last report. */
  readonly answered: ReadonlySet<Address>;
}

/** A class that was made again for another network is not the one whose gateways these are. */
export function classOf(
  { spec, status }: CachedBalancer,
  classes: { get(name: string): CachedClass | undefined },
): CachedClass | undefined {
  const found = classes.get(spec.className);
  return status.network === undefined || status.network === found?.spec.network ? found : undefined;
}
