import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describeError } from '../../src/model/errors';
import { CACHE, toolPath, TOOLS_BIN } from './cache';
import { fromCondaForge } from './conda';
import { installMissing, unpack, unpackKernel } from './debian';
import { obtainKubernetes } from './kubernetes';
import { execute, type Programs, say } from './programs';
import { KUBERNETES_PROGRAMS, KUBERNETES_VERSION, type Requirements } from './requirements';
import { checkMachine } from './root';

/** Installs or fetches whatever is missing. With everything in place it prints nothing. */
export async function setUp(...lists: readonly Requirements[]): Promise<void> {
  checkMachine();
  fs.mkdirSync(TOOLS_BIN, { recursive: true });
  const lock = await lockCache();
  try {
    await installMissing(Object.fromEntries(lists.flatMap((list) => Object.entries(list.installed ?? {}))));
    for (const [name, programs] of lists.flatMap((list) => Object.entries(list.unpacked ?? {}))) {
      await provide(name, programs, (directory) => unpack(name, programs, directory));
    }
    for (const name of lists.flatMap((list) => list.kernel ?? []))
      await provide(name, [], (directory) => unpackKernel(name, directory));
    await provide(`kubernetes=${KUBERNETES_VERSION}`, KUBERNETES_PROGRAMS, obtainKubernetes);
    for (const [name, programs] of lists.flatMap((list) => Object.entries(list.conda ?? {}))) {
      await provide(name, programs, (directory) => fromCondaForge([name], programs, directory)).catch(
        doWithout,
      );
    }
  } finally {
    fs.closeSync(lock);
  }
}

/** For a task that needs a few of conda-forge's programs, and neither root nor the rest. */
export async function setUpFromConda(packages: NonNullable<Requirements['conda']>): Promise<void> {
  fs.mkdirSync(TOOLS_BIN, { recursive: true });
  const lock = await lockCache();
  try {
    for (const [name, programs] of Object.entries(packages))
      await provide(name, programs, (directory) => fromCondaForge([name], programs, directory));
  } finally {
    fs.closeSync(lock);
  }
}

/** The lock belongs to the returned descriptor, and so ends with this process. */
async function lockCache(): Promise<number> {
  const lock = fs.openSync(CACHE, 'r');
  if (spawnSync('flock', ['--nonblock', '0'], { stdio: [lock] }).status !== 0) {
    say('waiting for another set-up to finish');
    await execute(['flock', '0'], { stdio: [lock] });
  }
  return lock;
}

function doWithout(error: unknown): void {
  if (process.env.CI === 'true') throw error;
  say(`${describeError(error)}. The tests that need it will be skipped.`);
}

/** Unless it was done before, lets `obtain` fill an empty directory, and links the programs that it found. */
async function provide(
  name: string,
  programs: readonly string[],
  obtain: (directory: string) => Promise<Programs>,
): Promise<void> {
  const directory = join(CACHE, name.replace('=', '-'));
  const stamp = join(directory, 'complete');
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === fingerprint(programs)) return;

  fs.rmSync(directory, { recursive: true, force: true });
  fs.mkdirSync(directory);
  const found = await obtain(directory).catch((cause: unknown) => {
    throw new Error(`get ${name}`, { cause });
  });
  for (const [program, file] of Object.entries(found)) {
    // By rename: another run may be using the link.
    fs.symlinkSync(file, join(directory, 'link'));
    fs.renameSync(join(directory, 'link'), toolPath(program));
  }
  fs.writeFileSync(stamp, fingerprint(programs));
}

/** Changes when a program is deleted or replaced, as one that was taken from PATH may be. */
function fingerprint(programs: readonly string[]): string {
  const sizeOf = (name: string): unknown => fs.statSync(toolPath(name), { throwIfNoEntry: false })?.size;
  return JSON.stringify(programs.map((name) => [name, sizeOf(name)]));
}
