import type { Pool } from './addresses/pools';
import { attachmentOf, type CachedClass } from '../caches/custom-resources';
import { attachmentNotFound } from '../problems';
import type { World } from './allocator-input';
import type { Problem } from '../../model/problem';

/** Why a class isn't Ready. */
export function classFault(ofClass: CachedClass, pools: readonly Pool[], world: World): Problem | undefined {
  const attachment = attachmentOf(ofClass);
  if (!world.attachments.has(attachment)) return attachmentNotFound(attachment);
  const network = world.networks.keyOf(attachment);
  if (pools.some((pool) => pool.network === network && !pool.fault)) return undefined;
  return {
    reason: 'NoAddressPool',
    cause: `${attachment} has no AddressPool that is Ready`,
    cure: 'Create one, or mend what "kubectl get addresspools -o wide" shows',
    mayBeTransient: true,
  };
}
