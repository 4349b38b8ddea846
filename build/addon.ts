import { execFileSync } from 'node:child_process';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './paths';

/** Compiles the system call addon. N-API is stable, so the result loads in any supported Node. */
export function compileAddon(output: string, extraFlags: readonly string[] = []): void {
  const headers = join(require.resolve('node-api-headers/package.json'), '../include');
  const flags = ['-O2', '-Wall', '-Wextra', '-Werror', '-shared', '-fPIC', '-DNAPI_VERSION=8', ...extraFlags];
  const source = join(ROOT, 'src/linux/syscalls.c');
  try {
    execFileSync(process.env.CC ?? 'cc', [...flags, '-I', headers, source, '-o', `${output}.new`], {
      stdio: 'inherit',
    });
  } catch (cause) {
    throw new Error('compile the addon, which needs a C compiler (Debian: gcc and libc6-dev)', { cause });
  }
  renameSync(`${output}.new`, output);
}
