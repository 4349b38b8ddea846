import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Random } from '../support/random';
import { checkForDuplicates } from './addresses';
import { plantBystanders } from './bystanders';
import { churn, pods, services, statefulSets } from './churn';
import { claims } from './claims';
import { allFaults, type Fault, longOutage, nameOf } from './faults';
import { Footprint } from './footprint';
import type { SoakOptions } from './options';
import { rebootNode } from './reboot';
import { ingresses, policies } from './second-tenant';
import { settle } from './settle';
import type { Stage } from './stage';
import { startPodsDuringFault } from './static-pods';
import { Traffic } from './traffic';

/** A run of this length also has the long outage and the reboot. */
const LONG_RUN_MINUTES = 8;

/** Runs rounds of faults under churn and traffic, and returns the lines of a summary. */
export async function soak(stage: Stage, { minutes, seed }: SoakOptions): Promise<string[]> {
  const { byway, cluster, journal } = stage;
  await settle(stage);
  const checkBystanders = await plantBystanders(stage);
  const traffic = new Traffic(stage);
  await traffic.start();
  const checkHttp = (): Promise<void> =>
    journal.expect('requests through the Ingress are answered', () => traffic.checkHttp());
  const footprints = [
    new Footprint(byway.controller),
    new Footprint(byway.agents[1]!, () => cluster.nodes[1]!.records().length),
  ];
  const sampler = setInterval(() => {
    traffic.judge();
    checkForDuplicates(stage);
    for (const footprint of footprints) footprint.sampleMemory();
  }, 1000);

  const random = new Random(seed, 'faults');
  const churners = [
    pods(stage),
    statefulSets(stage),
    services(stage),
    claims(stage),
    policies(stage),
    ingresses(stage),
  ].map((kind) => ({
    kind,
    random: new Random(seed, kind.name),
  }));
  const isMeasured = ({ victim }: Fault): boolean => footprints.some(({ daemon }) => daemon === victim);
  // Even the shortest run kills every daemon, and replaces gateways.
  let deck = allFaults(stage).filter(({ victim, isFirst }) => victim ?? isFirst);
  let faults = deck.splice(0);
  const isLong = minutes >= LONG_RUN_MINUTES;
  const once = isLong ? [longOutage(stage)] : [];
  while (journal.minutes < minutes) {
    const calm = new AbortController();
    await Promise.all([
      ...churners.map((each) => churn(stage, each.kind, each.random, calm.signal)),
      inflict(stage, faults, random, checkHttp).finally(() => calm.abort()),
    ]);
    const calmAtMs = performance.now();
    await journal.expect('all settles', async () => {
      const sincePods = Math.round(await settle(stage));
      const sinceChange = Math.round((performance.now() - calmAtMs) / 1000);
      journal.say(`  checked, ${sinceChange} s after the last change and ${sincePods} s after the last pod`);
    });
    await journal.expect("others' rules and routes stay", checkBystanders);
    await journal.expect('connections through gateways last', () => traffic.checkHeld());
    await checkHttp();
    for (const footprint of footprints) footprint.sampleDescriptors();
    journal.count('rounds');

    // Two daemons are spared after the first third, so that a leak has time to show.
    const allowed = (fault: Fault): boolean => journal.minutes < minutes / 3 || !isMeasured(fault);
    deck = deck.filter(allowed);
    if (deck.length === 0) deck = random.shuffled(allFaults(stage).filter(allowed));
    const isDue = once.length > 0 && journal.minutes > minutes / 3;
    faults = isDue ? once.splice(0) : deck.splice(0, 1 + random.below(2));
  }
  clearInterval(sampler);
  await journal.expect('the traffic still flows', () => traffic.finish());
  // The agent mends a pod that differs from its plan, which would hide the cause from `settle`.
  await journal.expect('no pod needs repair', () => {
    for (const agent of byway.agents) assert.deepEqual(agent.logs().match(/.*"restored the .*/g) ?? [], []);
  });
  const growth = footprints.map((footprint) => footprint.judge(journal));
  if (isLong) await rebootNode(stage);
  return [...journal.summary(), '', ...growth];
}

async function inflict(
  stage: Stage,
  faults: readonly Fault[],
  random: Random,
  checkHttp: () => Promise<void>,
): Promise<void> {
  const { byway, cluster, journal } = stage;
  const [beforeMs, duringMs, afterMs] = [4000, 10_000, 4000].map((mostMs) => 1000 + random.below(mostMs));
  // A kubelet first tells the API server of a static pod, and waits for as long as that is silent.
  const node = random
    .shuffled(cluster.nodes)
    .find((each) => !faults.some(({ silences }) => silences === each));
  await sleep(beforeMs);
  journal.say(faults.map(({ name }) => name).join(', '));
  for (const fault of faults.toSorted((a, b) => Number(!a.needsApi) - Number(!b.needsApi))) {
    await fault.begin();
    journal.count(`times: ${fault.name}`);
  }
  await Promise.all([sleep(faults[0]?.lastsMs ?? duringMs), node && startPodsDuringFault(stage, node)]);
  // Until the API server is back, Kubernetes can't excuse a loss.
  if (faults[0]?.lastsMs) await checkHttp();
  for (const fault of faults) await fault.end();
  for (const daemon of [byway.controller, ...byway.agents]) {
    if (!daemon.isRunning) journal.violation(`${nameOf(daemon)} exited: ${daemon.logs().slice(-500)}`);
  }
  await byway.startAll();
  for (const fault of faults) await fault.after?.();
  await sleep(afterMs);
}
