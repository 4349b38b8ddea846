import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeError } from '../src/model/errors';
import { compileAddon } from './addon';
import { bundleCli, bundleMain, CLI_ASSET } from './bundle';
import { writeExecutable } from './executable';
import { DIST, EXECUTABLE } from './paths';

async function buildExecutable(): Promise<void> {
  const scratch = join(DIST, 'parts');
  mkdirSync(scratch, { recursive: true });
  const main = join(scratch, 'main.js');
  const assets = { [CLI_ASSET]: join(scratch, CLI_ASSET), 'syscalls.node': join(DIST, 'syscalls.node') };
  compileAddon(assets['syscalls.node']);
  await Promise.all([bundleMain(scratch), bundleCli(scratch)]);

  // Injecting takes several seconds, and the rest well under one.
  const hash = createHash('sha256').update(process.version);
  const inputs = [main, ...Object.values(assets), require.resolve('./executable')];
  for (const file of inputs) hash.update(readFileSync(file));
  const digest = hash.digest('hex');
  const stamp = join(scratch, 'digest');
  if (existsSync(EXECUTABLE) && existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;

  rmSync(stamp, { force: true });
  writeExecutable(EXECUTABLE, main, assets, scratch);
  writeFileSync(stamp, digest);
}

buildExecutable().then(
  () => console.log('built dist/byway'),
  (error: unknown) => {
    console.error(`build failed: ${describeError(error)}`);
    process.exitCode = 1;
  },
);
