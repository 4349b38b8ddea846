import { buildImage } from '../../build/container-image';
import { toolPath } from '../../build/setup/cache';
import { task } from '../../build/task';
import { type Cluster, findCluster, startCluster } from '../lab/cluster';
import { installFromImage } from '../lab/workloads';
import { step, tour } from './tour';

async function takeDown(): Promise<void> {
  const cluster = findCluster();
  await cluster?.stop();
  console.log(cluster ? 'The test cluster is gone.' : 'No test cluster is running.');
}

async function keep(cluster: Cluster): Promise<void> {
  await cluster.site.keep();
  const sudo = process.env.SUDO_USER ? 'sudo ' : '';
  step('The cluster stays up');
  console.log(`  alias k='${sudo}${toolPath('kubectl')} --kubeconfig ${cluster.kubeconfig}'
  k get pods,endpointslices -o wide
  k exec client -- wget -qO- http://${(await cluster.get('/api/v1/namespaces/default/services/web')).spec.clusterIP}
  ${sudo}nsenter --all -t ${cluster.node('n1').pid}    # a shell on node n1
  npm run demo -- --down    # removes it all
  k -n byway-system logs daemonset/byway-agent
Kubernetes' own logs are in ${cluster.directory}.`);
}

task('demo', async ([option]) => {
  if (option === '--down') return takeDown();
  step('Building the image');
  await buildImage();
  step('Starting Kubernetes with two nodes, in network namespaces');
  const cluster = await startCluster();
  try {
    step('Importing the image, and kubectl apply -f conf/byway.yaml');
    await installFromImage(cluster);
    console.log((await cluster.kubectl(['-n', 'byway-system', 'get', 'pods'])).trimEnd());
    await tour(cluster);
  } catch (error) {
    console.error(`The daemons' logs are in ${cluster.saveLogs()}`);
    await cluster.stop();
    throw error;
  }
  if (option === '--keep') return keep(cluster);
  step('Taking the cluster down');
  await cluster.stop();
});
