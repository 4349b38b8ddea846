import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { version } from '../package.json';
import { IMAGE_REPOSITORY } from '../src/model/image';
import { DIST, EXECUTABLE, ROOT } from './paths';
import { CACHE } from './setup/cache';
import { execute, say } from './setup/programs';
import { asRoot } from './setup/root';

export const IMAGE_NAME = `${IMAGE_REPOSITORY}:${version}`;
export const IMAGE_ARCHIVE = join(DIST, 'byway-image.tar');

const CONTAINERFILE = join(ROOT, 'Containerfile');
const SUITE = 'bookworm';
/** buildah's, and so root's. */
const STORE = join(CACHE, 'image');
/** How long the cached base goes without Debian's updates. */
const BASE_LIFETIME_MS = 14 * 86_400_000;

/** Builds the Containerfile without a registry: Debian from mmdebstrap, and the executable as it is. */
export async function buildImage({
  name = IMAGE_NAME,
  executable = EXECUTABLE,
  archive = IMAGE_ARCHIVE,
} = {}): Promise<void> {
  const recipe = fs.readFileSync(CONTAINERFILE, 'utf8');
  const base = await provideBase(recipe);
  const stamp = `${archive}.inputs`;
  const digest = digestOf(name, recipe, base, String(fs.statSync(executable).mtimeMs));
  if (fs.existsSync(archive) && holds(stamp, digest)) return;

  // Removed and not overwritten: the tests and the demo write it as root.
  fs.rmSync(stamp, { force: true });
  const scratch = fs.mkdtempSync(`${archive}.new-`);
  try {
    fs.linkSync(executable, join(scratch, 'byway'));
    // Made here, so that it is the user's and not root's.
    const unfinished = join(scratch, 'image.tar');
    fs.writeFileSync(unfinished, '');
    await build(scratch, [
      ...['--build-context', `base=container-image://${base}`, '--build-context', `executable=${scratch}`],
      // The format that Docker, Podman, containerd and kind all load.
      ...['--format=docker', '--tag', `docker-archive:${unfinished}:${name}`],
    ]);
    fs.renameSync(unfinished, archive);
    fs.writeFileSync(stamp, digest);
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

/** The Containerfile's `base` stage, which is slow to make and so is cached. Returns its name. */
async function provideBase(recipe: string): Promise<string> {
  const digest = digestOf(SUITE, /^FROM .* AS base$[^]*?^FROM /m.exec(recipe)?.[0] ?? recipe);
  const stamp = join(CACHE, 'image-base');
  const name = `localhost/byway-base:${digest}`;
  const isThere = fs.existsSync(STORE) && holds(stamp, name);
  if (isThere && Date.now() - fs.statSync(stamp).mtimeMs < BASE_LIFETIME_MS) return name;

  say(`building the image's Debian base in ${STORE}; later builds reuse it`);
  fs.mkdirSync(CACHE, { recursive: true });
  const scratch = fs.mkdtempSync(join(CACHE, 'image-new-'));
  try {
    const manuals = ['man', 'locale', 'info'].map((part) => `--dpkgopt=path-exclude=/usr/share/${part}/*`);
    await execute(
      asRoot(['mmdebstrap', '--quiet', '--variant=apt', ...manuals, SUITE, join(scratch, 'debian.tar')]),
    );
    fs.writeFileSync(join(scratch, 'Containerfile'), 'FROM scratch\nADD debian.tar /\n');
    fs.rmSync(stamp, { force: true });
    await buildah(['rmi', '--all', '--force']);
    await build(scratch, ['--tag', 'localhost/debian'], join(scratch, 'Containerfile'));
    await build(scratch, ['--build-arg', 'DEBIAN_IMAGE=localhost/debian', '--target', 'base', '--tag', name]);
    await buildah(['rmi', 'localhost/debian']);
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
  fs.writeFileSync(stamp, name);
  return name;
}

function build(context: string, args: readonly string[], file = CONTAINERFILE): Promise<void> {
  return buildah([
    'build',
    '--quiet',
    '--pull-never',
    '--isolation=chroot',
    // It makes a lock file there even though it sets up no network, by default in the machine's /etc/cni.
    `--cni-config-dir=${join(STORE, 'cni')}`,
    ...args,
    '--file',
    file,
    context,
  ]);
}

function buildah(args: readonly string[]): Promise<void> {
  const storage = [
    '--root',
    join(STORE, 'root'),
    '--runroot',
    join(STORE, 'run'),
    '--storage-driver=overlay',
  ];
  // The store's mounts then end with the command, however it ends.
  const command = ['unshare', '--mount', 'buildah', ...storage, ...args];
  return execute(asRoot(command), { stdio: ['ignore', 'ignore', 'inherit'] });
}

function holds(stamp: string, text: string): boolean {
  return fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === text;
}

function digestOf(...parts: readonly string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);
}
