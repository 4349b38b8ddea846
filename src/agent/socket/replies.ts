/** Checks what the agent answers. */
import { isJsonObject } from '../../model/typed-json';
import type { AllocateReply, PrepareReply, ProgramReply } from './protocol';

export function isPrepareReply(answer: unknown): answer is PrepareReply {
  return isJsonObject(answer) && Array.isArray(answer.missing);
}

export function isProgramReply(answer: unknown): answer is ProgramReply {
  return isJsonObject(answer) && typeof answer.programmed === 'boolean';
}

export function isAllocateReply(answer: unknown): answer is AllocateReply {
  return isJsonObject(answer) && (Array.isArray(answer.addresses) || 'refusal' in answer);
}
