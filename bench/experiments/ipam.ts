import { type Attach, burst, countAddresses, onTwoNodes, pluginAlone, throughByway } from '../cluster/burst';
import { BenchCluster } from '../cluster/cluster';
import { MACVLAN, MACVLAN_WITH_BYWAY } from '../cluster/cni';
import { BYWAY } from '../cluster/proxies';
import { POD_ADDRESSES, range } from '../cluster/workload';
import { alternating } from '../repeat';
import type { Experiment } from '../session';

export const HOST_LOCAL = 'host-local';

const CONTENDERS = [
  { name: BYWAY.name, config: MACVLAN_WITH_BYWAY, isClusterWide: true },
  { name: HOST_LOCAL, config: MACVLAN, isClusterWide: false },
];

/** Many pods start at once on two nodes. The attachment's `ipam` section is all that differs. */
function startingAtOnce(attach: Attach): Experiment {
  return (session, scale, samples) =>
    BenchCluster.use(async (cluster) => {
      await cluster.addNode(2);
      await cluster.fill(scale);
      const turns = range(session.quick ? 1 : 2).flatMap((round) => alternating(round, CONTENDERS));
      for (const { name, config, isClusterWide } of turns) {
        await onTwoNodes(cluster, config, async (nodes) => {
          const { ms, processorMs, pods } = await burst(nodes, scale.pods, (pod) => attach(pod, config));
          const groups = isClusterWide
            ? [pods]
            : nodes.map((each) => pods.filter(({ node }) => node === each));
          for (const group of groups) {
            const count = await countAddresses(group);
            if (count !== group.length)
              throw new Error(`${name} gave ${group.length} pods ${count} addresses`);
          }
          samples.add('time', name, [ms]);
          samples.add('processor', name, [processorMs / scale.pods]);
        });
        await cluster.api.request('DELETE', POD_ADDRESSES);
      }
    });
}

export const ipam = startingAtOnce(throughByway);
export const ipamMacvlan = startingAtOnce(pluginAlone);
