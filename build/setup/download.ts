import { createHash } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { basename } from 'node:path';
import { execute, say } from './programs';

export function sha256Of(file: string): string {
  return createHash('sha256').update(readFileSync(file)).digest('hex');
}

/** `checksumsUrl` serves the file's SHA-256 alone, or a list as `sha256sum` prints it. A mismatch leaves no file. */
export async function downloadChecked(url: string, checksumsUrl: string, file: string): Promise<void> {
  say(`downloading ${url}`);
  await download(checksumsUrl, `${file}.sha256`, false);
  const lines = readFileSync(`${file}.sha256`, 'utf8').split('\n');
  const expected = lines
    .map((line) => /^([0-9a-f]{64})(?: +\*?(\S+))?$/.exec(line.trim()))
    .find((match) => match && [undefined, basename(url)].includes(match[2]))?.[1];
  if (expected === undefined) throw new Error(`${checksumsUrl} has no checksum for ${basename(url)}`);
  await download(url, file, process.stderr.isTTY);
  if (sha256Of(file) === expected) return;
  rmSync(file);
  throw new Error(`${url} does not match its checksum`);
}

// curl, unlike Node's fetch, follows the user's proxy settings.
function download(url: string, file: string, showProgress: boolean): Promise<void> {
  const progress = showProgress ? '--progress-bar' : '--no-progress-meter';
  const limits = ['--connect-timeout', '30', '--speed-time', '60'];
  return execute(['curl', '--fail', '--location', progress, ...limits, '--output', file, url]);
}
