/** The versions that Byway speaks to a runtime, oldest first. */
export const SUPPORTED_VERSIONS: readonly string[] = ['0.3.0', '0.3.1', '0.4.0', '1.0.0', '1.1.0'];

/** Delegates may be older still. A config that names no version has the first. */
export const OLDEST_VERSION = '0.1.0';
export const DELEGATE_VERSIONS: readonly string[] = [OLDEST_VERSION, '0.2.0', ...SUPPORTED_VERSIONS];
