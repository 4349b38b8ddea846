import { inTurn, repeat } from '../repeat';
import type { Experiment } from '../session';
import { BYWAY_UNDER_MULTUS, PORTMAP } from '../stage/cni';
import { BenchNode } from '../stage/node';
import { BarePod, BYWAY_ATTACHING, type Cost } from '../stage/pod';
import { BYWAY } from '../stage/proxies';
import { type Scale, throughService } from '../stage/workload';

type Call = (node: BenchNode, pod: BarePod, scale: Scale) => Promise<Cost>;

const attaching: Call = async (node, pod, scale) => {
  const whole = await pod.call(BYWAY_ATTACHING);
  const own = { ...whole, ms: whole.ms - pod.delegateCost.ms };
  await node.meter.confirm([throughService(pod.netns, scale.services - 1, scale)], { limitMs: 0 });
  await pod.call(BYWAY_ATTACHING, { verb: 'DEL' });
  return own;
};

const underMultus: Call = async (node, pod, scale) => {
  await pod.attachWithoutByway();
  const cost = await pod.call(BYWAY_UNDER_MULTUS, { ifname: 'net1' });
  await node.meter.confirm([throughService(pod.netns, scale.services - 1, scale)], { limitMs: 0 });
  await pod.call(BYWAY_UNDER_MULTUS, { ifname: 'net1', verb: 'DEL' });
  return cost;
};

const portmap: Call = async (_node, pod) => {
  const cost = await pod.call(PORTMAP);
  await pod.call(PORTMAP, { verb: 'DEL' });
  return cost;
};

/** Byway in both its placements and portmap take turns, each call for a new pod, beside a running agent. */
export const add: Experiment = async (session, scale, samples) => {
  const stage = await session.stage('byway', scale);
  for (const proxy of session.proxies.filter(({ side }) => side === 'byway')) {
    const calls = proxy === BYWAY ? [attaching, portmap, underMultus] : [attaching, underMultus];
    const plan = session.repeats({
      warmUp: 1,
      least: 5,
      most: 30,
      budgetMs: proxy === BYWAY ? 14_000 : 3000,
    });
    await BenchNode.use(stage, proxy, async (node) => {
      await node.runProxy();
      await repeat(proxy.name, plan, async (run) => {
        for (const call of inTurn(run, calls)) {
          const pod = await BarePod.create(node);
          await node.accounting.rest();
          const { ms, peakMib } = await call(node, pod, scale);
          await pod.remove();
          if (run < plan.warmUp) continue;
          const contender = call === portmap ? 'portmap' : proxy.name;
          for (const prefix of call === portmap ? ['', 'multus-'] : [call === attaching ? '' : 'multus-']) {
            samples.add(`${prefix}time`, contender, [ms]);
            samples.add(`${prefix}peak`, contender, [peakMib]);
          }
        }
      });
    });
  }
};
