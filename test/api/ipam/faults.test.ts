/** Pods come and go on a nearly full range while everything is killed. BYWAY_LIFECYCLES=1000 is a long run; BYWAY_SEED varies it. */
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { EXECUTABLE } from '../../../build/paths';
import { eventually } from '../../support/eventually';
import { Random } from '../../support/random';
import { startRig } from './rig';

const LIFECYCLES = Number(process.env.BYWAY_LIFECYCLES ?? 60);
const SEED = Number(process.env.BYWAY_SEED ?? 1);
/** As many as the ranges have addresses, so that each is given again as soon as it is free. */
const AT_A_TIME = 8;
const RANGES = [
  { range: `10.50.0.1-10.50.0.${AT_A_TIME}/24` },
  { range: `fd00:50::1-fd00:50::${AT_A_TIME}/64` },
];
const PATIENCE = { timeoutMs: 120_000 };

let rig;
beforeAll(async () => void (rig = await startRig()));
afterAll(() => rig?.api.stop());

/** Lets a call's environment say when the IPAM plugin is to be killed, under its living callers. */
function makeKillable(node) {
  const path = join(node.directory, 'bin', 'byway');
  rmSync(path);
  writeFileSync(
    path,
    `#!/bin/sh\nexec timeout --foreground -s KILL "\${KILL_IPAM_AFTER:-0}" ${EXECUTABLE}\n`,
    { mode: 0o755 },
  );
}

class Churn {
  readonly tally = { started: 0, remade: 0, killed: 0, refused: 0, agent: 0, controller: 0, api: 0 };
  /** Each sandbox whose namespace exists, and from its ADD's success to the start of its end, its addresses. */
  readonly #sandboxes = new Map();
  #left = LIFECYCLES;
  #lastMs = 500;
  done = false;

  constructor(readonly network) {}

  async work(slot) {
    const random = new Random(SEED, `slot ${slot}`);
    // A short run lasts until each daemon has been killed.
    while (!this.done && (this.#left-- > 0 || this.tally.api === 0)) await this.#live(random);
  }

  async #live(random) {
    const node = random.pick(rig.nodes);
    let pod = await eventually(() => rig.pod(node, this.network), PATIENCE);
    const deleteObject = () =>
      eventually(() => pod.deleteObject().catch((error) => error.status === 404), PATIENCE);
    let first;
    for (let sandboxes = 1 + random.below(3); ; pod = await pod.again()) {
      const addresses = await this.#add(pod, random);
      if (first && addresses) {
        expect(addresses).toEqual(first);
        this.tally.remade++;
      }
      first ??= addresses;
      const isLast = --sandboxes === 0;
      // Deleted by force: the sandbox runs on.
      if (isLast && random.below(3) === 0) await deleteObject();
      await pause(random.below(300));
      await this.#stop(pod, random);
      if (isLast) break;
    }
    await deleteObject();
  }

  async #add(pod, random) {
    this.#sandboxes.set(pod, []);
    const outcome = await this.#call(pod, 'ADD', random);
    if (outcome.code !== 0) {
      const isKilled = outcome.answer === undefined || !/no address|it is full/.test(outcome.answer.msg);
      if (isKilled) expect(outcome.wasToBeKilled ? '' : outcome.stdout).toBe('');
      this.tally[isKilled ? 'killed' : 'refused']++;
      return undefined;
    }
    const addresses = (await pod.links()).net1;
    expect(addresses).toHaveLength(RANGES.length);
    expect([...this.#sandboxes.values()].flat().filter((each) => addresses.includes(each))).toEqual([]);
    this.#sandboxes.set(pod, addresses);
    // The kernel also shows those of a sandbox whose ADD or DEL was cut short.
    const others = [...this.#sandboxes.keys()].filter((other) => other !== pod).map(({ netns }) => netns);
    const script = 'for netns; do nsenter --net=$netns ip -o address 2>/dev/null; done; true';
    const shown = await pod.node.site.run(['sh', '-c', script, 'sh', ...others]);
    expect(addresses.filter((address) => shown.includes(` ${address}/`))).toEqual([]);
    this.tally.started++;
    return addresses;
  }

  async #stop(pod, random) {
    this.#sandboxes.set(pod, []);
    // Otherwise the DEL is lost.
    if (random.below(8) > 0) await this.#call(pod, 'DEL', random);
    await pod.destroy();
    this.#sandboxes.delete(pod);
    if (random.below(4) === 0) await this.#call(pod, 'DEL', random);
  }

  async #call(pod, verb, random) {
    const victim = random.pick(['plugin', 'ipam', 'none', 'none', 'none', 'none']);
    const seconds = ((this.#lastMs * (10 + random.below(90))) / 100_000).toFixed(3);
    const prefix = victim === 'plugin' ? ['timeout', '--foreground', '-s', 'KILL', seconds] : [];
    const startedAt = performance.now();
    const outcome = await pod.call(
      verb,
      {},
      victim === 'ipam' ? { KILL_IPAM_AFTER: `${seconds / 2}` } : {},
      prefix,
    );
    if (verb === 'ADD' && outcome.code === 0) this.#lastMs = performance.now() - startedAt;
    return { ...outcome, wasToBeKilled: victim !== 'none' };
  }

  async killDaemons() {
    const random = new Random(SEED, 'daemons');
    for (let round = 1; !this.done; round++) {
      await pause(1000 + random.below(2000));
      const kind = round % 5 === 0 ? 'api' : round % 5 === 2 ? 'controller' : 'agent';
      const daemon = {
        api: rig.api.apiServer,
        controller: rig.controller,
        agent: random.pick(rig.nodes).agent,
      }[kind];
      await daemon.kill();
      await pause(random.below(500));
      await (kind === 'api' ? rig.api.startApiServer() : daemon.start());
      this.tally[kind]++;
    }
  }
}

test(
  `${LIFECYCLES} lifecycles with plugin, agents, controller and API server killed give no address twice, and leave none held`,
  async () => {
    rig.nodes.forEach(makeKillable);
    const churn = new Churn(await rig.network({ ipRanges: RANGES }));
    const workers = Array.from({ length: AT_A_TIME }, (_, slot) => churn.work(slot));
    await Promise.all([Promise.all(workers).finally(() => (churn.done = true)), churn.killDaemons()]);

    // An answer that was lost with the API server leaves a pod that the test doesn't know.
    await rig.api.request('DELETE', '/api/v1/namespaces/default/pods', { gracePeriodSeconds: 0 });
    await eventually(
      async () =>
        expect([await rig.held(), ...rig.nodes.map((node) => node.addressFiles())]).toEqual([{}, [], []]),
      PATIENCE,
    );
    expect(Object.entries(churn.tally).filter(([, count]) => count === 0)).toEqual([]);
    const logs = rig.nodes.map(({ agent }) => agent.logs()).join('');
    expect(logs).not.toMatch(/restored the PodAddress|AddressLost/);
    if (process.env.BYWAY_LIFECYCLES) console.log(churn.tally);
  },
  240_000 + LIFECYCLES * 2000,
);
