import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execute, isOnPath, locate, type Programs, say, SYSTEM_PATH } from './programs';
import { asRoot } from './root';

/** What apt is asked for where releases differ. Debian 12 has promtool in the package prometheus. */
const PATTERNS: Readonly<Record<string, string>> = { promtool: '~n^promtool$|~n^prometheus$' };

let listsUpdated: Promise<void> | undefined;

function updateLists(): Promise<void> {
  // One broken source of the user's fails the update, but rarely what follows.
  listsUpdated ??= execute(asRoot(['apt-get', 'update', '-qq'])).catch(() => {
    say('apt-get update failed; going on with the package lists as they are');
  });
  return listsUpdated;
}

/** Installs each package whose program or file is missing. */
export async function installMissing(packages: Readonly<Record<string, string>>): Promise<void> {
  const missing = Object.entries(packages).filter(
    ([, provided]) => !(provided.startsWith('/') ? existsSync(provided) : isOnPath(provided)),
  );
  if (missing.length === 0) return;
  if (!isOnPath('apt-get')) {
    const list = missing.map(([name, provided]) => `${provided} (Debian's ${name})`).join(', ');
    throw new Error(`set-up can install packages only with apt-get. Install these yourself: ${list}`);
  }
  const names = missing.map(([name]) => name);
  say(`installing Debian packages: ${names.join(' ')}`);
  await updateLists();
  const options = ['-y', '-q', '--no-install-recommends', '--no-remove', '-o', 'DPkg::Lock::Timeout=300'];
  await execute(asRoot(['DEBIAN_FRONTEND=noninteractive', 'apt-get', 'install', ...options, ...names]));
}

/** Unpacks a package into `directory`, without installing it. Other distributions must have its programs. */
export async function unpack(
  name: string,
  programs: readonly string[],
  directory: string,
): Promise<Programs> {
  if (!isOnPath('apt-get')) {
    if (programs.every(isOnPath)) return locate(programs, SYSTEM_PATH);
    throw new Error(`set-up can fetch it only with apt-get. Put ${programs.join(', ')} on PATH yourself`);
  }
  say(`unpacking Debian's ${name} into ${directory}`);
  await updateLists();
  await execute(['apt-get', 'download', '-q', '-o', 'APT::Sandbox::User=root', PATTERNS[name] ?? name], {
    cwd: directory,
  });
  for (const archive of readdirSync(directory)) {
    await execute(['dpkg-deb', '--extract', archive, '.'], { cwd: directory });
    rmSync(join(directory, archive));
  }
  return locate(
    programs,
    ['usr/bin', 'usr/sbin', 'bin', 'sbin'].map((bin) => join(directory, bin)).join(':'),
  );
}

/** Unpacks the kernel that a package such as `linux-image-amd64` stands for, and indexes its modules. */
export async function unpackKernel(name: string, directory: string): Promise<Programs> {
  if (!isOnPath('apt-get')) throw new Error("the virtual machine needs Debian's kernel, and so apt-get");
  await updateLists();
  const dependencies = execFileSync('apt-cache', ['depends', name], { encoding: 'utf8' });
  const [kernel, release] = /linux-image-(\d\S+)/.exec(dependencies) ?? [];
  if (kernel === undefined || release === undefined) throw new Error(`apt knows no kernel for ${name}`);
  await unpack(kernel, [], directory);
  await execute(['depmod', '--basedir', directory, release], { env: { PATH: SYSTEM_PATH } });
  return {};
}
