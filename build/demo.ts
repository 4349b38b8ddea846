import { CLUSTER, IMAGE } from './setup/requirements';
import { asRoot } from './setup/root';
import { handOver, prepare, script, task } from './task';

task('demo', async (args) => {
  const [option, ...rest] = args;
  if (rest.length > 0 || ![undefined, '--keep', '--down'].includes(option)) {
    throw new Error('usage: npm run demo [-- --keep | -- --down]');
  }
  if (option !== '--down') await prepare(CLUSTER, IMAGE);
  await handOver(asRoot(script('test/demo/main.ts', ...args)));
});
