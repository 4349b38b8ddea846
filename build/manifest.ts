import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GENERATED, renderChart } from './chart';
import { ROOT } from './paths';
import { hasTool } from './setup/cache';
import { TESTS } from './setup/requirements';
import { setUp } from './setup/set-up';
import { task } from './task';

task('manifest', async () => {
  if (!hasTool('helm')) await setUp(TESTS);
  for (const [file, args] of Object.entries(GENERATED)) {
    writeFileSync(join(ROOT, file), renderChart(args));
    console.log(`wrote ${file}`);
  }
});
