import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';

export const MAX_LOG_BYTES = 512 * 1024;
const MAX_FIELD_LENGTH = 4000;

export function pluginLogPath(stateDir: string): string {
  return join(stateDir, 'plugin.log');
}

/** The older file first. */
export function pluginLogFiles(stateDir: string): [full: string, current: string] {
  return [`${pluginLogPath(stateDir)}.1`, pluginLogPath(stateDir)];
}

/**
 * Appends one line of JSON. A full log becomes `plugin.log.1`, replacing the one before. There is no
 * lock: appends are atomic, and two plugins that rotate at once lose old lines at worst.
 */
export function appendPluginLog(stateDir: string, fields: Readonly<Record<string, unknown>>): void {
  const [full, path] = pluginLogFiles(stateDir);
  const entry = JSON.stringify({ time: new Date().toISOString(), ...fields }, (_, value: unknown) =>
    typeof value === 'string' ? value.slice(0, MAX_FIELD_LENGTH) : value,
  );
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  if (size + Buffer.byteLength(entry) >= MAX_LOG_BYTES) renameSync(path, full);
  appendFileSync(path, `${entry}\n`, { mode: 0o600 });
}
