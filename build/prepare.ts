import { lstatSync, mkdirSync, realpathSync, rmSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { name } from '../package.json';
import { ROOT } from './paths';
import { execute } from './setup/programs';
import { script, task } from './task';

/**
 * npm runs this before it packs or installs the package, and also after installing its dependencies. It prepares
 * no tarball, so in an archive of the sources `preinstall` runs it, which is in time for npm to link the commands.
 */
task('prepare', async () => {
  if (process.env.npm_lifecycle_event === 'preinstall') {
    await build();
    for (const path of ['node_modules', 'dist/parts']) rmSync(join(ROOT, path), { recursive: true });
    return;
  }
  const { INIT_CWD, npm_command: command = '', npm_config_global: global } = process.env;
  const isAfterDependencies = INIT_CWD === ROOT && ['install', 'ci'].includes(command);
  // A plain `npm install` in the checkout mustn't need the compiler that `npm test` has yet to set up.
  if (isAfterDependencies && global !== 'true') return;
  if (isAfterDependencies && process.env._PACOTE_NO_PREPARE_ !== undefined) unlinkClone();
  else await build();
});

function build(): Promise<void> {
  return execute(script('build/build.ts'), { stdio: ['ignore', process.stderr, 'inherit'] });
}

/**
 * For `npm install -g <git URL>`, npm runs `npm install` in a temporary clone, which inherits -g and so
 * links the clone where the package is to go. npm would then unpack into the clone, and delete both.
 * npm 9 goes on to run `preinstall` in the empty directory that this leaves.
 */
function unlinkClone(): void {
  const place = join(process.env.npm_config_global_prefix ?? '/', 'lib/node_modules', name);
  if (!lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink() || realpathSync(place) !== ROOT) return;
  unlinkSync(place);
  mkdirSync(place);
}
