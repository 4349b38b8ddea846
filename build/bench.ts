import { parseOptions } from '../bench/options';
import { CLUSTER, HELM, TESTS, TRAEFIK } from './setup/requirements';
import { asRoot } from './setup/root';
import { handOver, prepare, script, task } from './task';

task('bench', async (args) => {
  // A problem should show before the build, not after it.
  parseOptions(args);
  await prepare(CLUSTER, { ...TESTS, conda: { ...HELM, ...TRAEFIK } });
  await handOver(asRoot(script('bench/main.ts', ...args)));
});
