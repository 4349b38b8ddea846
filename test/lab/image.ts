import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { toolPath } from '../../build/setup/cache';
import { GO_ARCH } from '../../build/setup/kubernetes';
import { run } from './command';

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
  const layer = join(siteDirectory, 'layer.tar');
  await run(['tar', '-C', rootfs, '-cf', layer, '.']);

  const layout = join(siteDirectory, 'oci');
  writeLayout(layout, fs.readFileSync(layer), [TEST_IMAGE, PAUSE_IMAGE, EXAMPLES_IMAGE]);
  await run(['tar', '-C', layout, '-cf', testImageArchive(siteDirectory), ...fs.readdirSync(layout)]);
}

function writeLayout(layout: string, layerTar: Buffer, names: readonly string[]): void {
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
    config: { Env: ['PATH=/bin'], Cmd: ['probe', 'serve'] },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  });
  const manifest = blob('manifest.v1+json', { schemaVersion: 2, config, layers: [layer] });
  const manifests = names.map((name) => ({ ...manifest, annotations: { 'io.containerd.image.name': name } }));
  fs.writeFileSync(join(layout, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests }));
  fs.writeFileSync(join(layout, 'oci-layout'), JSON.stringify({ imageLayoutVersion: '1.0.0' }));
}
