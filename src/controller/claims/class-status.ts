import type { Pool } from './addresses/pools';
import { attachmentOf, type CachedClass } from '../caches/custom-resources';
import { attachmentNotFound } from '../problems';
import type { AllocatorInput } from './allocator-input';
import type { Problem } from '../../model/problem';

/** Why a class isn't Ready. */
export function classProblem(
  ofClass: CachedClass,
  pools: readonly Pool[],
  input: AllocatorInput,
): Problem | undefined {
  const attachment = attachmentOf(ofClass);
  if (!input.attachments.has(attachment)) return attachmentNotFound(attachment);
  const network = input.networks.keyOf(attachment);
  if (pools.some((pool) => pool.network === network && !pool.problem)) return undefined;
  return {
    reason: 'NoAddressPool',
    cause: `${attachment} has no AddressPool that is Ready`,
    cure: 'Create one, or mend what "kubectl get addresspools -o wide" shows',
    mayBeTransient: true,
  };
}
