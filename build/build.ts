import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeError } from '../src/model/errors';
import { compileAddon } from './addon';
import { bundleCli, bundlePlugin, CLI_ASSET } from './bundle';
import { writeCodeCache } from './code-cache';
import { writeExecutable } from './executable';
import { DIST, EXECUTABLE } from './paths';
import { embeddableNode } from './setup/node';

async function buildExecutable(): Promise<void> {
  const node = await embeddableNode();
  const scratch = join(DIST, 'parts');
  mkdirSync(scratch, { recursive: true });
  const part = (name: string): string => join(scratch, name);
  const loader = join(__dirname, 'loader.js');
  const addon = join(DIST, 'syscalls.node');
  compileAddon(addon);
  const [chunks] = await Promise.all([bundlePlugin(scratch), bundleCli(scratch)]);
  const scripts = [...chunks.exports.keys()];
  const assets: Record<string, string> = { 'syscalls.node': addon };
  for (const name of [...scripts, CLI_ASSET]) assets[name] = part(name);

  // Injecting takes several seconds, and the rest well under one.
  const hash = createHash('sha256').update(JSON.stringify(node));
  const inputs = [
    loader,
    ...Object.values(assets),
    require.resolve('./executable'),
    require.resolve('./code-cache'),
  ];
  for (const file of inputs) hash.update(readFileSync(file));
  const digest = hash.digest('hex');
  const stamp = join(scratch, 'digest');
  if (existsSync(EXECUTABLE) && existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;

  rmSync(stamp, { force: true });
  for (const name of scripts)
    writeCodeCache(node.file, part(name), (assets[`${name}.cache`] = part(`${name}.cache`)));
  writeExecutable(EXECUTABLE, node.file, loader, assets, scratch);
  writeFileSync(stamp, digest);
}

buildExecutable().then(
  () => console.log('built dist/byway'),
  (error: unknown) => {
    console.error(`build failed: ${describeError(error)}`);
    process.exitCode = 1;
  },
);
