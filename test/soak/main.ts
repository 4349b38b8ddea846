import { task } from '../../build/task';
import { BywayProcesses } from '../lab/byway';
import { startCluster } from '../lab/cluster';
import { Journal } from './journal';
import { soakOptions } from './options';
import { soak } from './soak';
import { setStage } from './stage';

task('soak', async (args) => {
  const options = soakOptions(args);
  console.log(`Soaking with --minutes ${options.minutes} --seed ${options.seed}. Starting the test cluster`);
  const cluster = await startCluster();
  try {
    const byway = new BywayProcesses(cluster);
    await byway.install();
    const stage = { ...(await setStage(byway)), journal: new Journal() };
    const summary = await soak(stage, options);
    const { violations, clock } = stage.journal;
    console.log(['', ...summary, '', ...violations].join('\n'));
    if (violations.length > 0) throw new Error(`${violations.length} violations with --seed ${options.seed}`);
    console.log(`Every promise held for ${clock} minutes.`);
  } catch (error) {
    console.error(`The daemons' logs are in ${cluster.saveLogs()}`);
    throw error;
  } finally {
    await cluster.stop();
  }
});
