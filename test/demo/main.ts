import { buildImage } from '../../build/container-image';
import { EXECUTABLE } from '../../build/paths';
import { hasTool, toolPath } from '../../build/setup/cache';
import { task } from '../../build/task';
import { type Cluster, findCluster, startCluster } from '../lab/cluster';
import { importTraefik } from '../lab/ingress';
import { installFromImage } from '../lab/workloads';
import { step, tour } from './tour';

/** In the subnets of conf/examples/load-balancer.yaml and ingress.yaml, outside their ranges. */
const OUTSIDE_ADDRESSES = ['192.0.2.1/24', '198.18.30.2/24'];

async function takeDown(): Promise<void> {
  const cluster = findCluster();
  await cluster?.stop();
  console.log(cluster ? 'The test cluster is gone.' : 'No test cluster is running.');
}

async function keep(cluster: Cluster): Promise<void> {
  const hasDns = hasTool('coredns');
  if (hasDns) await cluster.startDns();
  const web = hasDns ? 'web' : (await cluster.get('/api/v1/namespaces/default/services/web')).spec.clusterIP;
  const outside = await cluster.addHost('outside', OUTSIDE_ADDRESSES);
  const hasIngress = hasTool('traefik') && hasTool('helm');
  if (hasIngress) await importTraefik(cluster);
  await cluster.site.keep();
  const sudo = process.env.SUDO_USER ? 'sudo ' : '';
  step('The cluster stays up');
  console.log(`  alias kubectl='${sudo}${toolPath('kubectl')} --kubeconfig ${cluster.kubeconfig}'
  alias byway='${sudo}${EXECUTABLE} --kubeconfig ${cluster.kubeconfig}'
  kubectl get pods,podaddresses,endpointslices -o wide
  kubectl exec client -- wget -qO- http://${web}
  byway explain web --from client
  kubectl -n byway-system logs daemonset/byway-agent
  ${sudo}nsenter --all -t ${cluster.node('n1').pid}    # a shell on node n1
  ${sudo}nsenter --net -t ${outside.pid}    # a shell on a machine outside the cluster, on the examples' networks${
    hasIngress
      ? `
  ${toolPath('helm')} template byway conf/chart -n kube-system --set ingress.enabled=true | kubectl apply -f -    # turns Ingress on`
      : ''
  }
  npm run demo -- --down    # removes it all
Kubernetes' own logs are in ${cluster.directory}.`);
}

task('demo', async ([option]) => {
  if (option === '--down') return takeDown();
  step('Building the image');
  await buildImage();
  step('Starting Kubernetes with two nodes, in network namespaces');
  const cluster = await startCluster();
  try {
    step(
      'Importing the image, and kubectl apply -f conf/byway.yaml -f conf/hide-primary-addresses-v1beta1.yaml',
    );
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
