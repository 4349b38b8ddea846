import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const SEA_FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';

/** Joins a Node, a script and its assets into one executable. `scratch` must exist. */
export function writeExecutable(
  output: string,
  node: string,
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
      disableExperimentalSEAWarning: true,
    }),
  );
  execFileSync(node, ['--experimental-sea-config', config], { stdio: 'pipe' });

  const joined = join(scratch, 'joined');
  writeFileSync(joined, ignoringNodeOptions(readFileSync(node)), { mode: 0o755 });
  const postject = require.resolve('postject/dist/cli.js');
  const args = [postject, joined, 'NODE_SEA_BLOB', blob, '--sentinel-fuse', SEA_FUSE];
  execFileSync(process.execPath, args, { stdio: 'pipe' });

  // Copied, as an installed one is: a file written in one piece is cached in huge pages, and each process
  // then maps up to 22 MiB more of it. Renamed, because a running executable can't be written to.
  const unfinished = `${output}.new`;
  copyFileSync(joined, unfinished);
  rmSync(joined);
  renameSync(unfinished, output);
}

/**
 * A runtime's NODE_OPTIONS reaches every plugin call, and one that was meant for another program would
 * fail them all. So the copy looks for a variable of another name. This is a guard, and saves no time.
 * `execArgvExtension: "none"` does the same from Node 22.20 on, and can replace it once Node 20 is dropped.
 */
function ignoringNodeOptions(node: Buffer): Buffer {
  const name = 'NODE_OPTIONS\0';
  for (let at = node.indexOf(name); at !== -1; at = node.indexOf(name, at)) node.write('BYWAY_NODEOP', at);
  return node;
}
