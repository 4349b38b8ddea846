import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { toolPath } from '../../build/setup/cache';
import { GO_ARCH } from '../../build/setup/kubernetes';
import { attempt, run } from './command';

/** Debian's busybox and `probe`. Its default command sleeps until SIGTERM. */
export const TEST_IMAGE = 'lab.invalid/test:1';
export const PAUSE_IMAGE = 'lab.invalid/pause:1';
/** The public name that conf/examples use. In the lab it is one more name of the test image. */
const EXAMPLES_IMAGE = 'docker.io/library/busybox:1.37';

export const testImageArchive = (siteDirectory: string): string => join(siteDirectory, 'test-image.tar');
export const probePath = (siteDirectory: string): string => join(siteDirectory, 'rootfs/bin/probe');

/** Writes the test image as an OCI archive, without a registry or a builder. */
export async function buildTestImage(siteDirectory: string): Promise<void> {
  const rootfs = join(siteDirectory, 'rootfs');
  for (const path of ['bin', 'etc', 'tmp']) fs.mkdirSync(join(rootfs, path), { recursive: true });
  fs.chmodSync(join(rootfs, 'tmp'), 0o1777);
  fs.copyFileSync(toolPath('busybox'), join(rootfs, 'bin/busybox'));
  for (const applet of (await run(['busybox', '--list'])).trim().split('\n')) {
    if (applet !== 'busybox') fs.symlinkSync('busybox', join(rootfs, 'bin', applet));
  }
  const source = join(__dirname, 'probe.c');
  await run(['cc', '-O2', '-Wall', '-Wextra', '-static', '-s', source, '-o', probePath(siteDirectory)]);
  await pack(rootfs, testImageArchive(siteDirectory), [TEST_IMAGE, PAUSE_IMAGE, EXAMPLES_IMAGE]);
}

/** Writes an image of one of set-up's programs and its libraries, to stand in for a public one. Returns the archive. */
export async function buildProgramImage(
  siteDirectory: string,
  program: string,
  name: string,
): Promise<string> {
  const rootfs = fs.mkdtempSync(join(siteDirectory, `${program}-`));
  fs.chmodSync(rootfs, 0o755);
  // For a program that needs the loader and no library, ldd names neither.
  const libraries =
    (await attempt(['ldd', toolPath(program), '/bin/sh'])).stdout.match(/\/\S+(?= \()/g) ?? [];
  for (const file of libraries) fs.cpSync(file, join(rootfs, file), { dereference: true });
  fs.cpSync(toolPath(program), join(rootfs, 'bin', program), { dereference: true });
  await pack(rootfs, `${rootfs}.tar`, [name], { Entrypoint: [program] });
  return `${rootfs}.tar`;
}

async function pack(
  rootfs: string,
  archive: string,
  names: readonly string[],
  start: object = { Cmd: ['probe', 'serve'] },
): Promise<void> {
  const [layer, layout] = [`${rootfs}.layer`, `${rootfs}.oci`];
  await run(['tar', '-C', rootfs, '-cf', layer, '.']);
  writeLayout(layout, fs.readFileSync(layer), names, start);
  await run(['tar', '-C', layout, '-cf', archive, ...fs.readdirSync(layout)]);
}

function writeLayout(layout: string, layerTar: Buffer, names: readonly string[], start: object): void {
  fs.mkdirSync(join(layout, 'blobs/sha256'), { recursive: true });
  const blob = (type: string, content: Buffer | object) => {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    const hash = createHash('sha256').update(bytes).digest('hex');
    fs.writeFileSync(join(layout, 'blobs/sha256', hash), bytes);
    return { mediaType: `application/vnd.oci.image.${type}`, digest: `sha256:${hash}`, size: bytes.length };
  };
  const layer = blob('layer.v1.tar', layerTar);
  const config = blob('config.v1+json', {
    architecture: GO_ARCH,
    os: 'linux',
    config: { Env: ['PATH=/bin'], ...start },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  });
  const manifest = blob('manifest.v1+json', { schemaVersion: 2, config, layers: [layer] });
  const manifests = names.map((name) => ({ ...manifest, annotations: { 'io.containerd.image.name': name } }));
  fs.writeFileSync(join(layout, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests }));
  fs.writeFileSync(join(layout, 'oci-layout'), JSON.stringify({ imageLayoutVersion: '1.0.0' }));
}
