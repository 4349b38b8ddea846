import { attachment, NETWORK } from '../../test/lab/manifests';
import { Daemon } from '../../test/lab/daemon';
import { nowMs } from '../clock';
import { progress } from '../progress';
import { inParallel } from '../repeat';
import { processorMsOf, untilIdle } from './accounting';
import type { BenchCluster } from './cluster';
import type { Plugin } from './cni';
import { BenchNode } from './node';
import { BarePod, BYWAY_ATTACHING, type Cost } from './pod';
import { BYWAY } from './proxies';
import { range } from './workload';

const WIDTH = 16;
const SET_UP_WIDTH = 4;

/** One ADD that gives a pod its secondary interface. */
export type Attach = (pod: BarePod, config: Plugin) => Promise<Cost>;

export const throughByway: Attach = (pod) => pod.call(BYWAY_ATTACHING);
/** As Multus calls it. */
export const pluginAlone: Attach = (pod, config) => pod.call(config, { ifname: 'net1' });

export interface Burst {
  /** From the start of the first ADD to the end of the last. */
  readonly ms: number;
  /** Of the plugins, the agents, the controller, the API server and etcd together. */
  readonly processorMs: number;
  readonly pods: readonly BarePod[];
}

/** Runs `body` on two new nodes whose agents run, with this config as the attachment. Node 2 needs its object. */
export async function onTwoNodes<T>(
  cluster: BenchCluster,
  config: Plugin,
  body: (nodes: readonly BenchNode[]) => Promise<T>,
): Promise<T> {
  await cluster.api.apply([attachment(NETWORK, config) as object], 'default');
  const run = async (...nodes: BenchNode[]): Promise<T> => {
    await Promise.all(nodes.map((node) => node.runProxy()));
    return body(nodes);
  };
  return BenchNode.use(cluster, BYWAY, (first) =>
    BenchNode.use(cluster, BYWAY, (second) => run(first, second), 2),
  );
}

/** Makes pods on the nodes in turn, and then times their ADDs, 16 at a time. */
export async function burst(
  nodes: readonly BenchNode[],
  count: number,
  add: (pod: BarePod) => Promise<Cost>,
): Promise<Burst> {
  const places = range(Math.ceil(count / nodes.length)).flatMap(() => nodes);
  const pods = await inParallel([...places.slice(0, count).entries()], SET_UP_WIDTH, ([index, node]) => {
    progress(`making pod ${index + 1} of ${count}`);
    return BarePod.create(node);
  });
  const daemons = [...new Set(nodes.map(({ cluster }) => cluster))]
    .flatMap(({ api, controller }) => [api.apiServer, new Daemon(api.site, 'etcd'), controller])
    .concat(nodes.map(({ daemon }) => daemon));
  const daemonsMs = (): number => sum(daemons.map(({ procPath }) => processorMsOf(procPath)));
  await untilIdle(daemonsMs, 500, 10_000);

  progress(`${count} ADDs`);
  const [beganMs, usedMs] = [nowMs(), daemonsMs()];
  const costs = await inParallel(pods, WIDTH, add);
  const ms = nowMs() - beganMs;
  await untilIdle(daemonsMs, 500, 10_000);
  return { ms, processorMs: daemonsMs() - usedMs + sum(costs.map(({ processorMs }) => processorMs)), pods };
}

/** How many different addresses these pods' secondary interfaces have. */
export async function countAddresses(pods: readonly BarePod[]): Promise<number> {
  return new Set((await inParallel(pods, SET_UP_WIDTH, (pod) => pod.addresses())).flat()).size;
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
