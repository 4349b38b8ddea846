import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const NFT_TIMEOUT_MS = 10_000;

/** The script stays in `directory`, for whoever wants to read it. */
export async function loadScript(directory: string, name: string, script: string): Promise<void> {
  const file = join(directory, `${name}.nft`);
  writeFileSync(file, script);
  await promisify(execFile)('nft', ['-f', file], { timeout: NFT_TIMEOUT_MS });
}
