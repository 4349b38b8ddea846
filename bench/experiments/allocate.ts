import { familyOf, formatAddress, parsePrefix, type Prefix } from '../../src/model/net/address';
import { addressAt, numberOf } from '../../src/model/net/address-range';
import { processorMsOf, untilIdle } from '../cluster/accounting';
import { addNetwork, type Network, occupy, timeAllocation } from '../cluster/addresses';
import { BenchCluster } from '../cluster/cluster';
import { BenchNode } from '../cluster/node';
import { BYWAY } from '../cluster/proxies';
import { range } from '../cluster/workload';
import { alternating, repeat } from '../repeat';
import type { Experiment } from '../session';

export const FEW_IN_USE = 'byway-100-in-use';
export const SMALL_SUBNET = 'byway-in-a-/24';

const FEW = 100;
/** Spread evenly among those in use. */
const FREE = 10;

const network = (name: string, subnet: string, more = {}): Network => ({
  name,
  ipam: { type: 'byway', range: subnet, ...more },
});

function nth(subnet: string, offset: number): Prefix {
  const prefix = parsePrefix(subnet);
  if (prefix === undefined) throw new Error(`${subnet} is no subnet`);
  const { address, length } = prefix;
  return { address: addressAt(familyOf(address), numberOf(address) + BigInt(offset)), length };
}

/** The first `count + FREE` addresses of the subnet, less the free ones. */
function inUse(subnet: string, count: number): Prefix[] {
  return range(count).map((index) => nth(subnet, 1 + index + Math.floor((index * FREE) / count)));
}

/** One cluster has 100 addresses in use, and another as many as the scale has pods. Their agents take turns. */
export const allocate: Experiment = async (session, { pods: many }, samples) => {
  const subnets = { wide: '172.20.0.0/16', small: '192.0.2.0/24', huge: '2001:db8::/64' };
  const wide = network('wide', subnets.wide);
  const full = network('full', subnets.wide, {
    range_end: formatAddress(nth(subnets.wide, many + FREE).address),
  });
  const [small, huge] = [network('small', subnets.small), network('huge', subnets.huge)];

  await withAgent([[wide, inUse(subnets.wide, FEW)]], (sparse) => {
    const ranges = [
      [wide, inUse(subnets.wide, many)],
      [full, []],
      [small, inUse(subnets.small, FEW)],
      [huge, inUse(subnets.huge, FEW)],
    ] as const;
    return withAgent(ranges, async (crowded) => {
      const turns = [
        { node: sparse, network: wide, name: FEW_IN_USE, quantities: ['many', 'full'] },
        { node: crowded, network: wide, name: BYWAY.name, quantities: ['many'] },
        { node: crowded, network: full, name: BYWAY.name, quantities: ['full'] },
        { node: crowded, network: small, name: SMALL_SUBNET, quantities: ['huge'] },
        { node: crowded, network: huge, name: BYWAY.name, quantities: ['huge'] },
      ];
      const plan = session.repeats({ warmUp: 20, least: 30, most: 100, budgetMs: 40_000 });
      await repeat('in turn', plan, async (run) => {
        for (const { node, network, name, quantities } of alternating(run, turns)) {
          const ms = await timeAllocation(node, network);
          if (run >= plan.warmUp) for (const quantity of quantities) samples.add(quantity, name, [ms]);
        }
      });
    });
  });
};

/** Runs `body` beside the agent of a new cluster, which has these networks and these addresses in use. */
function withAgent(
  ranges: readonly (readonly [Network, readonly Prefix[]])[],
  body: (node: BenchNode) => Promise<void>,
): Promise<void> {
  return BenchCluster.use(async (cluster) => {
    await cluster.addNode(2);
    for (const [each, used] of ranges) {
      await addNetwork(cluster, each);
      await occupy(cluster, each, used);
    }
    await BenchNode.use(cluster, BYWAY, async (node) => {
      await node.runProxy();
      for (const { procPath } of [cluster.controller, node.daemon, cluster.api.apiServer])
        await untilIdle(() => processorMsOf(procPath), 500, 30_000);
      await body(node);
    });
  });
}
