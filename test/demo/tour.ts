import { join } from 'node:path';
import { ROOT } from '../../build/paths';
import type { Cluster } from '../lab/cluster';
import type { Pod } from '../lab/pod';
import { Tenant } from '../lab/tenant';
import { eventually } from '../support/eventually';
import { allowing } from '../support/slowdown';

const EXAMPLE = 'conf/examples/web.yaml';
const REQUESTS = 60;

export function step(title: string): void {
  console.log(`\n== ${title}`);
}

/** Applies the example and shows its traffic. Throws unless that reaches every backend, and only those. */
export async function tour(cluster: Cluster, tenant = new Tenant(cluster, 'default')): Promise<void> {
  step(`kubectl apply -f ${EXAMPLE}`);
  console.log((await tenant.kubectl('apply', '-f', join(ROOT, EXAMPLE))).trimEnd());
  const client = await tenant.pod('client');
  const { address } = await tenant.vip('web');
  const backends = await tenant.pods('web', 2);

  step('Their addresses, from one range for all nodes: kubectl get podaddresses');
  const names = await Promise.all([client, ...backends].map((pod) => pod.address()));
  console.log((await cluster.kubectl(['get', 'podaddresses', ...names])).trimEnd());

  step(`The client's route to the ClusterIP: ip route get ${address}`);
  const route = await eventually(async () => {
    const [line = ''] = (await client.exec(['ip', 'route', 'get', address])).split('\n');
    if (!line.includes('dev net1')) throw new Error(`the ClusterIP is not routed by net1: ${line}`);
    return line;
  });
  console.log(route);
  await showTraffic(client, address, backends);

  for (const replicas of [4, 1]) {
    step(`kubectl scale deployment web --replicas ${replicas}`);
    console.log((await tenant.kubectl('scale', 'deployment', 'web', `--replicas=${replicas}`)).trimEnd());
    await showTraffic(client, address, await tenant.pods('web', replicas));
  }
}

async function showTraffic(client: Pod, address: string, backends: readonly Pod[]): Promise<void> {
  step(`${REQUESTS} requests from ${await client.address()} to http://${address}`);
  const pages = await Promise.all(backends.map(async (pod) => `${pod.name} ${await pod.address()}`));
  const loop = `for i in $(seq ${REQUESTS}); do timeout ${allowing(2000) / 1000} wget -qO- http://${address} || exit; done`;
  // A pod is Ready a moment before the client's rules say so.
  const answers = await eventually(async () => {
    const lines = (await client.exec(['sh', '-c', loop])).trim().split('\n');
    const reached = [...new Set(lines)].sort().join(', ');
    if (reached !== pages.join(', ')) throw new Error(`requests reached ${reached}, not ${pages.join(', ')}`);
    return lines;
  });
  for (const [index, page] of pages.entries()) {
    const count = answers.filter((answer) => answer === page).length;
    console.log(`${`${page} on ${backends[index]!.node.name}`.padEnd(40)} ${'#'.repeat(count / 2)} ${count}`);
  }
}
