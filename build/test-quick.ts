import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { compileAddon } from './addon';
import { DIST } from './paths';
import { handOver, jest, task } from './task';

task('set-up', async (args) => {
  mkdirSync(DIST, { recursive: true });
  compileAddon(join(DIST, 'syscalls.node'));
  await handOver(jest(...args, '--selectProjects', 'unit'));
});
