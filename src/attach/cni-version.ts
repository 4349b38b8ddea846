import { DELEGATE_VERSIONS } from '../model/npwg/cni-versions';

export { DELEGATE_VERSIONS, OLDEST_VERSION, SUPPORTED_VERSIONS } from '../model/npwg/cni-versions';
export const LATEST_VERSION = '1.1.0';

export function isAtLeast(version: string, least: string): boolean {
  return DELEGATE_VERSIONS.indexOf(version) >= DELEGATE_VERSIONS.indexOf(least);
}

/** The version that brought each verb. */
export const VERB_SINCE = {
  ADD: '0.1.0',
  DEL: '0.1.0',
  CHECK: '0.4.0',
  GC: '1.1.0',
  STATUS: '1.1.0',
} as const;
export type Verb = keyof typeof VERB_SINCE;
