import { isApiError } from '../kube/api-error';
import type { AttachmentName } from '../model/npwg/attachment-name';
import type { Problem } from '../model/problem';
import type { Findings } from './warnings';

export interface Fault extends Problem {
  /** An object that was applied along with this one may be about to mend it, so its Event waits. */
  readonly mayBeTiming?: boolean;
}

export function findingsOf(object: Findings['object'], faults: readonly (Fault | undefined)[]): Findings {
  const all = faults.filter((fault) => fault !== undefined);
  return {
    object,
    problems: all.filter((fault) => !fault.mayBeTiming),
    suspicions: all.filter((fault) => fault.mayBeTiming),
  };
}

export function attachmentNotFound(attachment: AttachmentName): Fault {
  return {
    reason: 'NetworkNotFound',
    cause: `There is no NetworkAttachmentDefinition ${attachment}`,
    cure: 'Create it',
    mayBeTiming: true,
  };
}

export function classNotFound(name: string): Fault {
  return {
    reason: 'ClassNotFound',
    cause: `There is no LoadBalancerClass ${name}`,
    cure: 'Name one that "kubectl get loadbalancerclasses" lists, or have an administrator create it',
    mayBeTiming: true,
  };
}

/** The fault behind an error that no retry will mend by itself, if it is one. */
export function writeRefused(error: unknown): Fault | undefined {
  if (!isApiError(error, 'Forbidden', 'Invalid', 'BadRequest')) return undefined;
  return {
    reason: 'WriteRefused',
    subject: '',
    cause: `The controller ${error.message}`,
    cure: 'Correct what it names, or lift the quota or admission policy',
    mayBeTiming: true,
  };
}
