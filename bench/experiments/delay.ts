import { Annotation } from '../../src/model/api/names';
import { NETWORK } from '../../test/lab/manifests';
import { bywayAttaching } from '../cluster/cni';
import {
  createLarge,
  deleteLarge,
  OTHER_NETWORK,
  type ServiceShape,
  SHAPES,
  shrinkLarge,
} from '../cluster/large-services';
import { BenchNode } from '../cluster/node';
import { addOtherNetwork, deleteGateways, startGateway } from '../cluster/other-network';
import { BarePod } from '../cluster/pod';
import { BYWAY } from '../cluster/proxies';
import { directly, endpointsOf, range, type Scale, throughService } from '../cluster/workload';
import { inParallel, repeat } from '../repeat';
import type { Experiment } from '../session';

const RETRY = { attemptMs: 50, pauseUs: 500, limitMs: 60_000 };
/** The agent hears of a write after the writer does, and writes its snapshot 200 ms later. */
const SETTLE_MS = 400;

/** How long one Service's changes take while large Services on another network come, change and go. */
export const delay: Experiment = async (session, scale, samples) => {
  const cluster = await session.cluster('byway', scale);
  await addOtherNetwork(cluster);
  await BenchNode.use(cluster, BYWAY, async (node) => {
    await node.runProxy();
    const attaching = bywayAttaching({ [Annotation.Networks]: `${NETWORK},${OTHER_NETWORK}` });
    const pods = await inParallel(range(scale.pods), 3, () => BarePod.client(node, attaching));
    const slowestDuring = await endpointMover(node, pods, scale);
    const plan = session.repeats({ warmUp: 0, least: 3, most: 10, budgetMs: 10_000 });

    for (const [name, shape] of Object.entries<ServiceShape>(SHAPES)) {
      const isInKernel = shape.sourceRanges
        ? await gatewayCheck(node, shape)
        : clientCheck(node, pods, shape);
      const times = await repeat(name, plan, async () => [
        await slowestDuring(() => createLarge(cluster, shape)),
        await isInKernel().then(() => slowestDuring(() => shrinkLarge(cluster, shape))),
        await slowestDuring(() => deleteLarge(cluster)),
      ]);
      samples.add(
        name,
        BYWAY.name,
        times.map((each) => Math.max(...each)),
      );
    }
    await cluster.writeSlice(0, scale);
  }).finally(() => deleteGateways(cluster));
};

/** Gives a function that moves the first Service to and fro without a pause during some work, and gives the slowest move. */
async function endpointMover(
  { meter, cluster, accounting }: BenchNode,
  pods: readonly BarePod[],
  scale: Scale,
): Promise<(work: () => Promise<void>) => Promise<number>> {
  const backends = [false, true].flatMap((moved) => endpointsOf(0, scale, moved));
  await meter.confirm(pods.flatMap(({ netns }) => backends.map((address) => directly(netns, address))));
  let moved = false;
  return async (work) => {
    await accounting.untilIdle();
    let [slowestMs, endMs] = [0, Infinity];
    const working = work().finally(() => (endMs = performance.now() + SETTLE_MS));
    const moving = async (): Promise<void> => {
      while (performance.now() < endMs) {
        moved = !moved;
        const destinations = pods.map(({ netns }) => throughService(netns, 0, scale, moved));
        const ms = await meter.timeUntil(destinations, RETRY, () => cluster.writeSlice(0, scale, moved));
        slowestMs = Math.max(slowestMs, ms);
      }
    };
    await Promise.all([working, moving()]);
    return slowestMs;
  };
}

/** The figure would mean nothing if the agent had skipped the work. */
function check(
  node: BenchNode,
  { netns }: BarePod,
  object: string,
  text: string,
  count: number,
): Promise<void> {
  return node.daemon.waitUntil(async () => {
    const listing = await node.run(['nsenter', `--net=${netns}`, 'nft', 'list', ...object.split(' ')]);
    return listing.split(text).length - 1 === count;
  });
}

function clientCheck(node: BenchNode, pods: readonly BarePod[], shape: ServiceShape): () => Promise<void> {
  return async () => {
    for (const pod of pods.slice(-1))
      await check(
        node,
        pod,
        'map ip byway services-1',
        `pick-1-${shape.endpoints}`,
        shape.services * shape.ports,
      );
  };
}

async function gatewayCheck(node: BenchNode, shape: ServiceShape): Promise<() => Promise<void>> {
  await createLarge(node.cluster, shape);
  const gateway = await startGateway(node);
  await deleteLarge(node.cluster);
  return () => check(node, gateway, 'table ip byway', '/24', shape.sourceRanges ?? 0);
}
