import { soakOptions } from '../test/soak/options';
import { buildImage } from './container-image';
import { CLUSTER, IMAGE, TESTS } from './setup/requirements';
import { asRoot } from './setup/root';
import { handOver, prepare, script, task } from './task';

task('soak', async (args) => {
  soakOptions(args); // A problem shouldn't wait for the build.
  await prepare(CLUSTER, IMAGE, TESTS);
  await buildImage(); // For the gateways.
  await handOver(asRoot(script('test/soak/main.ts', ...args)));
});
