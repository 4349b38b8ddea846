import { buildImage, IMAGE_NAME } from './container-image';
import { installMissing } from './setup/debian';
import { execute } from './setup/programs';
import { IMAGE } from './setup/requirements';
import { checkMachine } from './setup/root';
import { script, task } from './task';

task('image', async () => {
  checkMachine();
  await installMissing(IMAGE.installed);
  await execute(script('build/build.ts'));
  await buildImage();
  console.log(`built dist/byway-image.tar, which holds ${IMAGE_NAME}`);
});
