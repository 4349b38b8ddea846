/** The versions that Byway speaks to a runtime, oldest first. */
export const SUPPORTED_VERSIONS: readonly string[] = ['0.3.0', '0.3.1', '0.4.0', '1.0.0', '1.1.0'];

/** Delegates may be older still. A config that names no version has the first. */
export const OLDEST_VERSION = '0.1.0';
export const DELEGATE_VERSIONS: readonly string[] = [OLDEST_VERSION, '0.2.0', ...SUPPORTED_VERSIONS];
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
