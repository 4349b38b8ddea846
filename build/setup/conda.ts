import { join } from 'node:path';
import { execute, findAll, locate, type Programs, say } from './programs';

/** Installs conda-forge's packages under `directory`, with the first of micromamba, mamba and conda on `path`. */
export async function fromCondaForge(
  packages: readonly string[],
  programs: readonly string[],
  directory: string,
  path?: string,
): Promise<Programs> {
  const [conda] = ['micromamba', 'mamba', 'conda'].flatMap((name) => findAll(name, path));
  if (conda === undefined) throw new Error('none of micromamba, mamba and conda is on PATH');
  say(`fetching ${packages.join(', ')} from conda-forge`);
  const prefix = join(directory, 'conda');
  const quiet = process.stdout.isTTY ? [] : ['--quiet'];
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await execute([conda, 'create', '--yes', ...quiet, '--prefix', prefix, ...channel, ...packages]);
  return locate(programs, join(prefix, 'bin'));
}
