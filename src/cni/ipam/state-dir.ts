/** The state directory that the installer has named, if that isn't the default. */
export function installedStateDir(): string | undefined {
  return undefined;
}
