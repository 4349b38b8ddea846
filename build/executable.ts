import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const SEA_FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';

/** Joins the running Node, a script and its assets into one executable. `scratch` must exist. */
export function writeExecutable(
  output: string,
  main: string,
  assets: Readonly<Record<string, string>>,
  scratch: string,
): void {
  const blob = join(scratch, 'sea.blob');
  const config = join(scratch, 'sea.json');
  writeFileSync(
    config,
    JSON.stringify({
      main,
      output: blob,
      assets,
      useCodeCache: true,
      disableExperimentalSEAWarning: true,
      // Ignore an inherited NODE_OPTIONS. A Node that predates this key ignores the key instead.
      execArgvExtension: 'none',
    }),
  );
  execFileSync(process.execPath, ['--experimental-sea-config', config], { stdio: 'pipe' });

  // By rename: a running executable can't be written to.
  const unfinished = `${output}.new`;
  copyFileSync(process.execPath, unfinished);
  chmodSync(unfinished, 0o755);
  const postject = require.resolve('postject/dist/cli.js');
  const args = [postject, unfinished, 'NODE_SEA_BLOB', blob, '--sentinel-fuse', SEA_FUSE];
  execFileSync(process.execPath, args, { stdio: 'pipe' });
  renameSync(unfinished, output);
}
