import { alternating, repeat } from '../repeat';
import { summarise } from '../report/result';
import type { Experiment } from '../session';
import { BYWAY_UNDER_MULTUS, MACVLAN, PORTMAP } from '../cluster/cni';
import { BenchNode } from '../cluster/node';
import { BarePod, BYWAY_ATTACHING, type Cost } from '../cluster/pod';
import { BYWAY } from '../cluster/proxies';
import { type Scale, throughService } from '../cluster/workload';

type Call = (node: BenchNode, pod: BarePod, scale: Scale) => Promise<Cost>;

const attaching: Call = async (node, pod, scale) => {
  const cost = await pod.call(BYWAY_ATTACHING);
  await node.meter.confirm([throughService(pod.netns, scale.services - 1, scale)], { limitMs: 0 });
  await pod.call(BYWAY_ATTACHING, { verb: 'DEL' });
  return cost;
};

const underMultus: Call = async (node, pod, scale) => {
  await pod.attachWithoutByway();
  const cost = await pod.call(BYWAY_UNDER_MULTUS, { ifname: 'net1' });
  await node.meter.confirm([throughService(pod.netns, scale.services - 1, scale)], { limitMs: 0 });
  await pod.call(BYWAY_UNDER_MULTUS, { ifname: 'net1', verb: 'DEL' });
  return cost;
};

const macvlan: Call = (_node, pod) => pod.call(MACVLAN, { ifname: 'net1' });

const portmap: Call = async (_node, pod) => {
  const cost = await pod.call(PORTMAP);
  await pod.call(PORTMAP, { verb: 'DEL' });
  return cost;
};

/** Byway in both its placements and portmap take turns, each call for a new pod, beside a running agent. */
export const add: Experiment = async (session, scale, samples) => {
  const cluster = await session.cluster('byway', scale);
  for (const proxy of session.proxies.filter(({ side }) => side === 'byway')) {
    const calls = [attaching, macvlan, underMultus, ...(proxy === BYWAY ? [portmap] : [])];
    const budgetMs = proxy === BYWAY ? 30_000 : 3000;
    const plan = session.repeats({ warmUp: 1, least: 5, most: 40, budgetMs });
    const rounds = await BenchNode.use(cluster, proxy, async (node) => {
      await node.runProxy();
      return repeat(proxy.name, plan, (run) => takeTurns(node, alternating(run, calls), scale));
    });
    const costsOf = (call: Call): Cost[] => rounds.flatMap((round) => round.get(call) ?? []);
    const record = (prefix: string, contender: string, call: Call, lessMs = 0): void => {
      for (const { ms, peakMib } of costsOf(call)) {
        samples.add(`${prefix}time`, contender, [ms - lessMs]);
        samples.add(`${prefix}peak`, contender, [peakMib]);
      }
    };
    // Of a macvlan that ran by itself, so that Byway pays for slowing it down with work of its own.
    record('', proxy.name, attaching, summarise(costsOf(macvlan).map(({ ms }) => ms)).median ?? NaN);
    record('multus-', proxy.name, underMultus);
    for (const prefix of ['', 'multus-']) record(prefix, 'portmap', portmap);
  }
};

async function takeTurns(node: BenchNode, calls: readonly Call[], scale: Scale): Promise<Map<Call, Cost>> {
  const costs = new Map<Call, Cost>();
  for (const call of calls) {
    const pod = await BarePod.create(node);
    await node.accounting.untilIdle();
    costs.set(call, await call(node, pod, scale));
    await pod.remove();
  }
  return costs;
}
