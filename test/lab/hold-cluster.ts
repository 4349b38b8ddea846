// For lifecycle.test.ts: starts a cluster, prints its directory, and holds it until standard input closes.
import { task } from '../../build/task';
import { startCluster } from './cluster';

task('hold a cluster', async () => {
  console.log((await startCluster({ kubeProxy: false })).directory);
  process.stdin.resume();
});
