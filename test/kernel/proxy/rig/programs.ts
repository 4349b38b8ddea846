import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const SOURCES = { probe: join(__dirname, '../../../lab/probe.c'), raw: join(__dirname, 'raw.c') };
const built = new Map<string, string>();
let scratch: string | undefined;

/** A new directory, which goes with the test file. */
export function scratchDirectory() {
  scratch ??= mkdtempSync(join(tmpdir(), 'byway-proxy-'));
  return mkdtempSync(join(scratch, 'd'));
}

afterAll(() => {
  if (scratch) rmSync(scratch, { recursive: true });
});

export function compiled(name: keyof typeof SOURCES) {
  if (!built.has(name)) {
    const path = join(scratchDirectory(), name);
    execFileSync('cc', ['-Wall', '-Wextra', SOURCES[name], '-o', path]);
    built.set(name, path);
  }
  return built.get(name)!;
}
