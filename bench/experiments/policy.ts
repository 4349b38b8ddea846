import { Annotation } from '../../src/model/api/names';
import { Daemon } from '../../test/lab/daemon';
import { processorMsOf, residentMib, untilIdle } from '../cluster/accounting';
import { BenchCluster } from '../cluster/cluster';
import { bywayAttaching, MACVLAN } from '../cluster/cni';
import type { Destination } from '../cluster/meter';
import { BenchNode } from '../cluster/node';
import { BarePod } from '../cluster/pod';
import * as policies from '../cluster/policies';
import { BYWAY } from '../cluster/proxies';
import { ATTACHMENT, directly, endpointsOf, range, type Scale, throughService } from '../cluster/workload';
import { progress } from '../progress';
import { alternating, inParallel, repeat } from '../repeat';
import { summarise } from '../report/result';
import type { Experiment, Samples, Session } from '../session';

export const SLICE_CHANGE = 'byway-slice-change';
export const WITHOUT_POLICIES = 'byway-without-policies';

const ATTACHING = bywayAttaching({ [Annotation.Networks]: ATTACHMENT });
/** Its endpoints are in the wide selector. */
const SERVICE = 0;
const SLICE_RETRY = { attemptMs: 50, pauseUs: 500, limitMs: 60_000 };
/** A denied attempt gets no answer, so waiting for one is the pause. */
const LABEL_RETRY = { ...SLICE_RETRY, attemptMs: 1, pauseUs: 0 };
const WARM_UP_ROUNDS = 500;

interface Run {
  readonly session: Session;
  readonly scale: Scale;
  readonly samples: Samples;
}

/** One node has policies and peers. Another cluster's has the same Services and local pods, and neither. */
export const policy: Experiment = (session, scale, samples) =>
  withNode(scale, true, async (node, pods) => {
    const run = { session, scale, samples };
    await timeChanges(run, node, pods);
    samples.add('resident', BYWAY.name, [residentMib(node.daemon.procPath)]);
    await withNode(scale, false, (plain) => timeAdds(run, node, plain));
    await timeConnections(run, node);
  });

function withNode(
  scale: Scale,
  hasPolicies: boolean,
  body: (node: BenchNode, pods: readonly BarePod[]) => Promise<void>,
): Promise<void> {
  return BenchCluster.use(async (cluster) => {
    await cluster.fill(scale);
    await policies.addNamespaces(cluster);
    if (hasPolicies) {
      await policies.addPeers(cluster, scale);
      await policies.setRelease(cluster, 'blue');
      await policies.addPolicies(cluster, scale);
      await cluster.serve(policies.RELEASE_PORTS.green);
    }
    await BenchNode.use(cluster, BYWAY, async (node) => {
      await node.runProxy();
      await settle(node, 500);
      const pods = await inParallel(range(scale.pods), 3, (index) => {
        progress(`adding pod ${index + 1} of ${scale.pods}`);
        return runPod(node, policies.appPod(index, scale));
      });
      await settle(node, 500);
      await body(node, pods);
    });
  });
}

async function settle({ cluster, daemon }: BenchNode, windowMs = 100): Promise<void> {
  const all = [cluster.controller, daemon, cluster.api.apiServer];
  const processorMs = (): number => all.reduce((sum, { procPath }) => sum + processorMsOf(procPath), 0);
  await untilIdle(processorMs, windowMs, windowMs * 60);
}

async function startPod(node: BenchNode, place: policies.PodPlace): Promise<BarePod> {
  return BarePod.start(node, await policies.createPod(node.cluster, node.name, place));
}

async function runPod(node: BenchNode, place: policies.PodPlace): Promise<BarePod> {
  const pod = await startPod(node, place);
  await pod.call(ATTACHING);
  await pod.reportRunning();
  return pod;
}

/** A peer's label and a Service's slice change in turn. Each takes one thing from every pod, and gives it another. */
async function timeChanges(
  { session, scale, samples }: Run,
  node: BenchNode,
  pods: readonly BarePod[],
): Promise<void> {
  const { cluster, meter } = node;
  const peer = policies.peerAddress(policies.RELEASED_PEER);
  // ARP is no part of the work.
  const backends = [peer, ...[false, true].flatMap((moved) => endpointsOf(SERVICE, scale, moved))];
  await meter.confirm(pods.flatMap(({ netns }) => backends.map((address) => directly(netns, address))));

  const label = (moved: boolean): Promise<number> => {
    const release = moved ? 'green' : 'blue';
    const port = policies.RELEASE_PORTS[release];
    const destinations = pods.map(({ netns }) => ({ ...directly(netns, peer), port }));
    return meter.timeUntil(destinations, LABEL_RETRY, () => policies.setRelease(cluster, release));
  };
  const slice = (moved: boolean): Promise<number> => {
    const destinations = pods.map(({ netns }) => throughService(netns, SERVICE, scale, moved));
    return meter.timeUntil(destinations, SLICE_RETRY, () => cluster.writeSlice(SERVICE, scale, moved));
  };
  const turns = Object.entries({ [BYWAY.name]: label, [SLICE_CHANGE]: slice });
  const plan = session.repeats({ warmUp: 4, least: 10, most: 40, budgetMs: 12_000 });
  await repeat('changes', plan, async (run) => {
    for (const [name, change] of turns) {
      await settle(node);
      const ms = await change(run % 2 === 0);
      if (ms === Infinity)
        throw new Error(`${name}: a change did not arrive within ${SLICE_RETRY.limitMs} ms`);
      if (run >= plan.warmUp) samples.add('change', name, [ms]);
    }
  });
  await cluster.writeSlice(SERVICE, scale);
}

/** The two nodes take turns. The new pods' apps have no pod on the node yet, so their rules are new too. */
async function timeAdds(
  { session, scale, samples }: Run,
  filtered: BenchNode,
  plain: BenchNode,
): Promise<void> {
  const plan = session.repeats({ warmUp: 2, least: 10, most: 30, budgetMs: 15_000 });
  const rounds = await repeat('ADD', plan, async (run) => {
    const place = policies.appPod(scale.pods + run, scale);
    const times = new Map<BenchNode, number>();
    for (const node of alternating(run, [filtered, plain])) {
      const pod = await startPod(node, place);
      await settle(node);
      times.set(node, (await pod.call(ATTACHING)).ms);
      await node.meter.confirm([throughService(pod.netns, SERVICE, scale)], { limitMs: 0 });
      if (node === filtered) await confirmFiltered(pod);
      await pod.call(ATTACHING, { verb: 'DEL' });
      await pod.remove();
      await settle(node);
    }
    const pod = await startPod(plain, place);
    const { ms: macvlanMs } = await pod.call(MACVLAN, { ifname: 'net1' });
    await pod.remove();
    return { times, macvlanMs };
  });
  const lessMs = summarise(rounds.map(({ macvlanMs }) => macvlanMs)).median ?? NaN;
  for (const [node, ms] of rounds.flatMap(({ times }) => [...times]))
    samples.add('add', node === filtered ? BYWAY.name : WITHOUT_POLICIES, [ms - lessMs]);
}

async function confirmFiltered({ node, netns }: BarePod): Promise<void> {
  const denied = directly(netns, policies.peerAddress(policies.RELEASED_PEER + 1));
  // It throws if the first attempt is answered.
  await node.meter.timeUntil([denied], { ...SLICE_RETRY, limitMs: 0 }, () => Promise.resolve());
}

/** A pod's rules are in its own network namespace, so pods of `default`, which has no policies, are the peer. */
async function timeConnections({ session, scale, samples }: Run, node: BenchNode): Promise<void> {
  progress('connecting');
  const port = policies.portOfApp(1);
  const waysBetween = async (from: policies.PodPlace, to: policies.PodPlace): Promise<Destination[]> => {
    const [client, server] = [await runPod(node, from), await runPod(node, to)];
    const serve = ['nsenter', `--net=${server.netns}`, node.meter.path, 'serve', `${port}`];
    await new Daemon(node, server.pod.name).start(serve);
    const [address = ''] = await server.addresses();
    return [throughService(client.netns, SERVICE, scale), { ...directly(client.netns, address), port }];
  };
  const destinations = [
    ...(await waysBetween(policies.appPod(0, scale), policies.appPod(policies.NAMESPACES, scale))),
    ...(await waysBetween({ namespace: 'default' }, { namespace: 'default' })),
  ];
  await node.meter.confirm(destinations, { limitMs: 30_000 });
  await settle(node, 500);
  const all = await node.meter.connect(destinations, WARM_UP_ROUNDS + (session.quick ? 1000 : 5000));
  const ways = [BYWAY.name, WITHOUT_POLICIES].flatMap((name) =>
    ['connect', 'pod-connect'].map((quantity) => ({ name, quantity })),
  );
  for (const [index, { name, quantity }] of ways.entries())
    samples.add(
      quantity,
      name,
      all.slice(WARM_UP_ROUNDS).flatMap((round) => round[index] ?? []),
    );
}
