import { join } from 'node:path';
import { DIST } from '../paths';
import { HELM } from '../setup/requirements';
import { setUpFromConda } from '../setup/set-up';
import { task } from '../task';
import { writeReleaseFiles } from './files';

task('release', async ([image, executables, ...rest]) => {
  if (image === undefined || executables === undefined || rest.length > 0)
    throw new Error('usage: npm run release -- REPOSITORY:VERSION DIRECTORY-OF-EXECUTABLES');
  await setUpFromConda(HELM);
  for (const name of await writeReleaseFiles(image, executables, join(DIST, 'release')))
    console.log(`wrote dist/release/${name}`);
});
