/** Checks what the agent answers. */
import { isAddress } from '../../model/net/address';
import { isJsonObject, isString } from '../../model/typed-json';
import { listOf, oneOf, optional, shape } from '../../state/shapes';
import type { Allocated, AllocateReply, PrepareReply, ProgramReply } from './protocol';

export const isPrepareReply = shape<PrepareReply>({
  missing: listOf(isString),
  networks: optional(isString),
  statusProblem: optional(isString),
});

export const isProgramReply = shape<ProgramReply>({
  programmed: oneOf(true, false),
  statusProblem: optional(isString),
});

const isAllocated = shape<Allocated>({ addresses: listOf(isAddress), shared: oneOf(undefined, true) });
const isRefusal = shape({ refusal: isString, transient: oneOf(true, false) });

export function isAllocateReply(answer: unknown): answer is AllocateReply {
  return isJsonObject(answer) && 'refusal' in answer ? isRefusal(answer) : isAllocated(answer);
}
