/** Debian's kernel for the virtual machine, and the initramfs that boots it. */
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { TOOLS_PATH } from '../setup/cache';

export interface Kernel {
  /** Where its package was unpacked. */
  readonly directory: string;
  readonly release: string;
  readonly image: string;
}

/** What mounts the root file system. All others are loaded from there on demand. */
const BOOT_MODULES = ['virtio_pci', '9pnet_virtio', '9p', 'overlay'];

export function kernelIn(directory: string): Kernel {
  const [release = ''] = fs.readdirSync(join(directory, 'lib/modules'));
  return { directory, release, image: join(directory, `boot/vmlinuz-${release}`) };
}

/** Writes `initramfs` into the empty directory `scratch`, and returns its path. */
export function writeInitramfs(kernel: Kernel, busybox: string, scratch: string): string {
  const tree = join(scratch, 'tree');
  fs.mkdirSync(join(tree, 'modules'), { recursive: true });
  fs.copyFileSync(busybox, join(tree, 'busybox'));
  fs.copyFileSync(join(__dirname, 'init.sh'), join(tree, 'init'));
  fs.chmodSync(join(tree, 'init'), 0o755);
  for (const [order, module] of modulesToLoad(kernel).entries())
    fs.copyFileSync(module, join(tree, 'modules', `${100 + order}-${basename(module)}`));
  const input = fs.readdirSync(tree, { recursive: true }).join('\n');
  const initramfs = join(scratch, 'initramfs');
  execFileSync('cpio', ['--create', '--format=newc', '--quiet', '-O', initramfs], { cwd: tree, input });
  return initramfs;
}

/** Each after those that it depends on. */
function modulesToLoad({ directory, release }: Kernel): string[] {
  const args = ['--dirname', directory, '--set-version', release, '--show-depends', '--all', ...BOOT_MODULES];
  const lines = execFileSync('modprobe', args, { encoding: 'utf8', env: { PATH: TOOLS_PATH } });
  return [...new Set(lines.match(/(?<=^insmod ).*\.ko/gm))];
}
