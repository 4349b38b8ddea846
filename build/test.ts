import { CLUSTER, IMAGE, TESTS } from './setup/requirements';
import { asRoot } from './setup/root';
import { handOver, jest, prepare, task } from './task';

task('set-up', async (args) => {
  await prepare(CLUSTER, IMAGE, TESTS);
  await handOver(asRoot(jest(...args)));
});
