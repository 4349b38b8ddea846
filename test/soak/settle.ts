import assert from 'node:assert/strict';
import type { Json } from '../lab/api';
import { isReady } from '../lab/cluster';
import { Daemon } from '../lab/daemon';
import { Pod } from '../lab/pod';
import { eventually } from '../support/eventually';
import { checkAddresses } from './addresses';
import { checkClaims } from './claims';
import { assertSame, checkNode, checkSlices } from './leaks';
import { checkKernels, checkSnapshot, type LivePod } from './rules';
import { checkIngresses } from './second-tenant';
import { list, type Stage } from './stage';

/** After repeated outages a kubelet waits up to a minute before it watches again, and as long before it lists. */
const PATIENCE = { timeoutMs: 180_000, intervalMs: 500 };

/**
 * Waits until everything is as the API's objects say. Throws what is still wrong at the deadline.
 * Returns the seconds that this took after Kubernetes had last been seen starting or ending a pod.
 */
export async function settle(stage: Stage): Promise<number> {
  let quietSinceMs: number | undefined;
  await eventually(async () => {
    // It exits when a pod's name has recurred on another node during an outage. A kubelet would start it again.
    await new Daemon(stage.cluster.site, 'kube-scheduler').start();
    const objects = await list(stage, '/api/v1/pods');
    // A pod whose first request failed is the churn's to report.
    const running = objects.filter(({ status }) => status.phase !== 'Failed');
    const busy = running.filter((object) => !isReady(object) || object.metadata.deletionTimestamp);
    quietSinceMs = busy.length > 0 ? undefined : (quietSinceMs ?? performance.now());
    assertSame(
      'the pods still starting or ending',
      busy.map(({ metadata }) => metadata.name),
      [],
    );

    const pods = await Promise.all(running.map((object) => livePod(stage, object)));
    const all = await list(stage, '/api/v1/services');
    const isFirst = ({ metadata }: Json): boolean => metadata.namespace === stage.tenant.namespace;
    await checkAddresses(stage, pods);
    await checkSlices(stage, all);
    await checkClaims(stage, all);
    await checkIngresses(stage);
    for (const node of stage.cluster.nodes) {
      await checkNode(node, pods);
      checkSnapshot(stage, node, all.filter(isFirst), pods);
      await checkKernels(stage, node);
    }
  }, PATIENCE);
  return (performance.now() - quietSinceMs!) / 1000;
}

async function livePod({ cluster }: Stage, object: Json): Promise<LivePod> {
  const pod = new Pod(cluster.node(object.spec.nodeName), object);
  const links: Json[] = JSON.parse(await pod.run(['ip', '-json', 'address']));
  // A gateway also holds its balancer's addresses and next hops, which have no subnet.
  const addresses = (links.find(({ ifname }) => ifname === 'net1')?.addr_info ?? [])
    .filter(({ scope, prefixlen }: Json) => scope === 'global' && prefixlen !== 32 && prefixlen !== 128)
    .map(({ local }: Json) => local);
  assert.equal(
    addresses.length > 0,
    pod.networkStatus.length > 0,
    `${pod.name} has a network or a network-status, not both`,
  );
  assertSame(`the addresses in ${pod.name}'s network-status`, pod.networkStatus[1]?.ips ?? [], addresses);
  return { object, addresses };
}
