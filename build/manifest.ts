import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHART_CRDS, chartCrds, GENERATED, renderChart } from './chart';
import { ROOT } from './paths';
import { ALERTS, alertsFile } from './alerts';
import { hasTool } from './setup/cache';
import { TESTS } from './setup/requirements';
import { setUp } from './setup/set-up';
import { task } from './task';

task('manifest', async () => {
  if (!hasTool('helm')) await setUp(TESTS);
  rmSync(CHART_CRDS, { recursive: true, force: true });
  mkdirSync(CHART_CRDS);
  for (const [name, text] of Object.entries(chartCrds())) writeFileSync(join(CHART_CRDS, name), text);
  console.log('copied conf/crds to conf/chart/crds');
  for (const [file, args] of Object.entries(GENERATED)) {
    writeFileSync(join(ROOT, file), renderChart(args));
    console.log(`wrote ${file}`);
  }
  writeFileSync(join(ROOT, ALERTS), alertsFile());
  console.log(`wrote ${ALERTS}`);
});
