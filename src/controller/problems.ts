import { isApiError } from '../kube/api-error';
import type { AttachmentName } from '../model/npwg/attachment-name';
import type { Problem } from '../model/problem';

export function attachmentNotFound(attachment: AttachmentName): Problem {
  return {
    reason: 'NetworkNotFound',
    cause: `There is no NetworkAttachmentDefinition ${attachment}`,
    cure: 'Create it',
    mayBeTransient: true,
  };
}

export function classNotFound(name: string): Problem {
  return {
    reason: 'ClassNotFound',
    cause: `There is no LoadBalancerClass ${name}`,
    cure: 'Name one that "kubectl get loadbalancerclasses" lists, or have an administrator create it',
    mayBeTransient: true,
  };
}

/** The problem behind an error that no retry will mend by itself, if it is one. */
export function writeRefused(error: unknown): Problem | undefined {
  if (!isApiError(error, 'Forbidden', 'Invalid', 'BadRequest')) return undefined;
  return {
    reason: 'WriteRefused',
    dedupKey: '',
    cause: `The controller ${error.message}`,
    cure: 'Correct what it names, or lift the quota or admission policy',
    mayBeTransient: true,
  };
}

/** Has their Events wait for the grace period. */
export function transient(problems: readonly Problem[]): Problem[] {
  return problems.map((problem) => ({ ...problem, mayBeTransient: true }));
}
