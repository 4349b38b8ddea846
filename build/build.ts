import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeError } from '../src/model/errors';
import { compileAddon } from './addon';
import { cacheName, evaluateAsset, writeCodeCache } from './asset-script';
import { bundleCli, bundleMain, CLI_ASSET, MAIN_ASSET } from './bundle';
import { writeExecutable } from './executable';
import { DIST, EXECUTABLE } from './paths';

async function buildExecutable(): Promise<void> {
  const scratch = join(DIST, 'parts');
  mkdirSync(scratch, { recursive: true });
  const part = (name: string): string => join(scratch, name);
  const loader = part('loader.js');
  const assets = {
    [MAIN_ASSET]: part(MAIN_ASSET),
    [CLI_ASSET]: part(CLI_ASSET),
    'syscalls.node': join(DIST, 'syscalls.node'),
  };
  writeFileSync(loader, evaluateAsset(MAIN_ASSET, { cached: true }));
  compileAddon(assets['syscalls.node']);
  await Promise.all([bundleMain(scratch), bundleCli(scratch)]);

  // Injecting takes several seconds, and the rest well under one.
  const hash = createHash('sha256').update(process.version);
  const inputs = [
    loader,
    ...Object.values(assets),
    require.resolve('./executable'),
    require.resolve('./asset-script'),
  ];
  for (const file of inputs) hash.update(readFileSync(file));
  const digest = hash.digest('hex');
  const stamp = join(scratch, 'digest');
  if (existsSync(EXECUTABLE) && existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;

  rmSync(stamp, { force: true });
  writeCodeCache(part(MAIN_ASSET));
  const cache = cacheName(MAIN_ASSET);
  writeExecutable(EXECUTABLE, loader, { ...assets, [cache]: part(cache) }, scratch);
  writeFileSync(stamp, digest);
}

buildExecutable().then(
  () => console.log('built dist/byway'),
  (error: unknown) => {
    console.error(`build failed: ${describeError(error)}`);
    process.exitCode = 1;
  },
);
