/** Targets whose parsers read a file. */
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { UnusableFile } from '../../src/state/files';
import { StateLayout } from '../../src/state/layout';
import { Snapshot } from '../../src/state/snapshot';
import { type FuzzTarget, unlessRefused } from './target';

const FIXTURE = join(__dirname, '../fixtures/state-v1');

/** A directory of its own for the file at `path`, and a way to replace that file. */
export function scratchFile(path: string): { root: string; write: (content: string | Buffer) => void } {
  const worker = process.env.JEST_WORKER_ID ?? '';
  const root = join(__dirname, '../../dist/fuzz', worker, path.replaceAll('/', '-'));
  const file = join(root, path);
  mkdirSync(dirname(file), { recursive: true });
  return {
    root,
    write(content) {
      // Truncating would make ext4 wait for the disk.
      rmSync(file, { force: true });
      writeFileSync(file, content);
    },
  };
}

/** Reads a state directory that holds one file. Without a `seed` it starts from the fixture's. */
export function ofFile(
  path: string,
  check: (snapshot: Snapshot, layout: StateLayout) => void,
  seed?: object,
): FuzzTarget {
  const { root, write } = scratchFile(path);
  const layout = new StateLayout(root);
  return {
    seeds: [seed ? JSON.stringify({ version: 1, ...seed }) : readFileSync(join(FIXTURE, path))],
    check(content) {
      write(content);
      unlessRefused(() => check(new Snapshot(layout), layout), UnusableFile);
    },
  };
}
