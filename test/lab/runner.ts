import TestRunner, { type Test, type TestRunnerOptions, type TestWatcher } from 'jest-runner';
import { BywayProcesses } from './byway';
import { type Cluster, startCluster } from './cluster';

/**
 * Runs a jest project's files one after another on one cluster. Unlike a global set-up,
 * it holds the cluster only for that project, and not while the others run.
 */
export default class ClusterRunner extends TestRunner {
  override readonly isSerial = true;

  protected install(cluster: Cluster): Promise<void> {
    return new BywayProcesses(cluster).install();
  }

  override async runTests(tests: Test[], watcher: TestWatcher, options: TestRunnerOptions): Promise<void> {
    const cluster = await startCluster();
    let failed = false;
    this.on('test-file-success', ([, result]) => void (failed ||= result.numFailingTests > 0));
    try {
      await this.install(cluster);
      await super.runTests(tests, watcher, options);
    } finally {
      if (failed) console.error(`The test cluster's logs are in ${cluster.saveLogs()}`);
      await cluster.stop();
    }
  }
}
