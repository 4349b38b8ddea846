import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { version } from '../package.json';
import { DIST, EXECUTABLE, ROOT } from './paths';
import { CACHE } from './setup/cache';
import { execute, say } from './setup/programs';
import { asRoot } from './setup/root';

export const IMAGE_NAME = `byway.dev/byway:${version}`;
export const IMAGE_ARCHIVE = join(DIST, 'byway-image.tar');

const CONTAINERFILE = join(ROOT, 'Containerfile');
const SUITE = 'bookworm';
const STORE = join(CACHE, 'image');
/** How long the cached base goes without Debian's updates. */
const BASE_LIFETIME_MS = 14 * 86_400_000;

/** Builds the Containerfile without a registry: Debian from mmdebstrap, and dist/byway as it is. */
export async function buildImage(): Promise<void> {
  const recipe = fs.readFileSync(CONTAINERFILE, 'utf8');
  const base = await provideBase(recipe);
  const scratch = join(DIST, 'parts/image');
  const stamp = join(scratch, 'digest');
  const digest = digestOf(IMAGE_NAME, recipe, base, String(fs.statSync(EXECUTABLE).mtimeMs));
  if (fs.existsSync(IMAGE_ARCHIVE) && fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === digest)
    return;

  fs.rmSync(scratch, { recursive: true, force: true });
  fs.mkdirSync(scratch);
  fs.linkSync(EXECUTABLE, join(scratch, 'byway'));
  // The format that Docker, Podman, containerd and kind all load.
  const archive = join(scratch, 'image.tar');
  fs.writeFileSync(archive, '');
  await build(scratch, [
    ...['--build-context', `base=container-image://${base}`, '--build-context', `executable=${scratch}`],
    ...['--format=docker', '--tag', `docker-archive:${archive}:${IMAGE_NAME}`],
  ]);
  fs.renameSync(archive, IMAGE_ARCHIVE);
  fs.writeFileSync(stamp, digest);
}

/** The Containerfile's `base` stage, which takes minutes and so is cached. Returns its name. */
async function provideBase(recipe: string): Promise<string> {
  const digest = digestOf(SUITE, /^FROM .* AS base$[^]*?^FROM /m.exec(recipe)?.[0] ?? recipe);
  const stamp = join(STORE, `base-${digest}`);
  const builtAtMs = fs.statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (Date.now() - builtAtMs < BASE_LIFETIME_MS) return fs.readFileSync(stamp, 'utf8');

  say(`building the image's Debian base in ${STORE}; later builds reuse it`);
  fs.mkdirSync(STORE, { recursive: true });
  const scratch = fs.mkdtempSync(join(STORE, 'new-'));
  const name = `localhost/byway-base:${digest}-${Date.now()}`;
  try {
    const manuals = ['man', 'locale', 'info'].map((part) => `--dpkgopt=path-exclude=/usr/share/${part}/*`);
    await execute(
      asRoot(['mmdebstrap', '--quiet', '--variant=apt', ...manuals, SUITE, join(scratch, 'debian.tar')]),
    );
    fs.writeFileSync(join(scratch, 'Containerfile'), 'FROM scratch\nADD debian.tar /\n');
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

function digestOf(...parts: readonly string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);
}
