/** The last release, whose executable its own scripts build from the repository's history. */
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildImage } from '../../build/container-image';
import { ROOT } from '../../build/paths';
import { CACHE } from '../../build/setup/cache';
import { embeddableNode } from '../../build/setup/node';
import { execute, say } from '../../build/setup/programs';

/** What the upgrade tests start from. */
const RELEASED_COMMIT = '7e826f6d03b0ce12c5bcae493d8da3d55504f68c';
const RELEASED_IMAGE = 'byway.dev/byway:0.1.0';

/** The executable embeds the Node that builds it. */
const CHECKOUT = join(CACHE, `release-${RELEASED_COMMIT.slice(0, 12)}-node-${process.versions.node}`);
/** The tests run as root, in a repository that may be a user's. */
const GIT_FLAGS = ['-c', `safe.directory=${ROOT}`, '-C', ROOT];

export const RELEASE = {
  executable: join(CHECKOUT, 'dist/byway'),
  imageArchive: join(CHECKOUT, 'dist/byway-image.tar'),
  manifest: join(CHECKOUT, 'conf/byway.yaml'),
  crds: join(CHECKOUT, 'conf/crds'),
};

/** For a test's first build, which may also install packages and make the image's base. */
export const BUILD_TIMEOUT_MS = 600_000;

/** `describe`, for tests that need the release: skipped without its commit, but never in CI. */
export function describeWithRelease(name: string, body: () => void): void {
  if (hasCommit() || process.env.CI === 'true') return describe(name, body);
  // Jest shows no title of a file whose tests are all skipped.
  process.stderr.write(
    `Skipping an upgrade test: it needs a git clone that has commit ${RELEASED_COMMIT}.\n`,
  );
  describe.skip(name, body);
}

export async function buildReleaseExecutable(): Promise<void> {
  if (!hasCommit()) throw new Error(`${ROOT} lacks commit ${RELEASED_COMMIT}: use a full git clone`);
  if (existsSync(CHECKOUT)) return;
  say(`building the last release in ${CHECKOUT}; later runs reuse it`);
  mkdirSync(CACHE, { recursive: true });
  const scratch = mkdtempSync(`${CHECKOUT}.new-`);
  try {
    const [archive, tree] = [join(scratch, 'source.tar'), join(scratch, 'tree')];
    await execute(['git', ...GIT_FLAGS, 'archive', '--prefix=tree/', '-o', archive, RELEASED_COMMIT]);
    await execute(['tar', '-xf', archive, '-C', scratch]);
    // Its scripts run `npm ci` only if these aren't the versions that it locks.
    await execute(['cp', '-RH', join(ROOT, 'node_modules'), tree]);
    await runBuild(tree);
    // Another checkout's tests may have finished the same build meanwhile.
    if (!existsSync(CHECKOUT)) renameSync(tree, CHECKOUT);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** On today's base: the release's own script would make one of its own, and remove ours from the cache. */
export async function buildReleaseImage(): Promise<void> {
  await buildReleaseExecutable();
  await buildImage({ name: RELEASED_IMAGE, executable: RELEASE.executable, archive: RELEASE.imageArchive });
}

function hasCommit(): boolean {
  return spawnSync('git', [...GIT_FLAGS, 'cat-file', '-e', `${RELEASED_COMMIT}^{commit}`]).status === 0;
}

/** That release's build embeds whichever Node runs it. */
async function runBuild(cwd: string): Promise<void> {
  const env = { ...process.env, PATH: `${dirname((await embeddableNode()).file)}:${process.env.PATH}` };
  await execute(['npm', 'run', '--silent', 'build'], { cwd, env, stdio: ['ignore', 'ignore', 'inherit'] });
}
