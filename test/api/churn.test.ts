/** Pod lifecycles with everything going wrong at once. BYWAY_LIFECYCLES=500 is the full run; BYWAY_SEED varies it. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import fc from 'fast-check';
import { startControlPlane } from '../lab/control-plane';
import { attachment, service } from '../lab/manifests';
import { AgentNode } from '../support/agent-node';
import { eventually } from '../support/eventually';

const LIFECYCLES = Number(process.env.BYWAY_LIFECYCLES ?? 60);
const SEED = Number(process.env.BYWAY_SEED ?? 1);
const AT_A_TIME = 20;

let api;
beforeAll(async () => void (api = await startControlPlane()));
afterAll(() => api?.stop());

/** A node whose state directory is small, with a real agent that knows two networks and a Service. */
async function startNode() {
  const node = await AgentNode.prepare(api);
  await node.site.run(['mount', '-t', 'tmpfs', '-o', 'size=2m', 'state', node.stateDir]);
  const ipam = { ...node.ipam, ranges: [[{ subnet: '172.17.0.0/22' }]] };
  await api.apply([
    attachment('data', node.macvlan),
    attachment('bridged', { type: 'bridge', bridge: 'bridged', ipam }),
    service('web'),
  ]);
  await node.startAgent();
  const { agent } = node;
  return { node, agent, vip: (await api.get('/api/v1/namespaces/default/services/web')).spec.clusterIP };
}

/** When to kill a call, as a share of the time that the last whole one took. */
const killedAt = fc.option(fc.integer({ min: 20, max: 100 }), { freq: 2, nil: undefined });
const anyLifecycle = fc.record({
  networks: fc.constantFrom('data', 'bridged', 'data,bridged', 'bridged,data,data'),
  reusesId: fc.boolean(),
  reusesPath: fc.boolean(),
  addKilledAt: fc.oneof(fc.constant(undefined), killedAt),
  // None: the DEL is lost.
  dels: fc.array(fc.record({ killedAt, late: fc.boolean() }), { maxLength: 3 }),
});

class Churn {
  readonly tally = { live: 0, killed: 0, full: 0, collections: 0, restarts: 0 };
  readonly #lastMs = { ADD: 1000, DEL: 1000 };
  /** Every ID that a runtime could call valid. */
  readonly ids = [];
  done = false;

  constructor(
    readonly node,
    readonly vip,
  ) {}

  async work(queue, slot) {
    for (let lifecycle; !this.done && (lifecycle = queue.pop());) {
      const fresh = `fresh-${queue.length}`;
      const id = lifecycle.reusesId ? `slot-${slot}` : fresh;
      const netns = `/run/netns/${lifecycle.reusesPath ? `slot-${slot}` : fresh}`;
      await this.#live(await this.node.sandbox(lifecycle.networks, { id, netns }), lifecycle);
    }
  }

  async #live(pod, { addKilledAt, dels }) {
    const add = await this.#call(pod, 'ADD', addKilledAt);
    if (add?.code === 0) await this.#expectUnharmed(pod);
    else if (add) {
      expect(add.stdout).toContain('ENOSPC');
      this.tally.full++;
    }
    const del = async ({ killedAt }) => expect((await this.#call(pod, 'DEL', killedAt))?.code ?? 0).toBe(0);
    for (const timely of dels.filter(({ late }) => !late)) await del(timely);
    await pod.destroy();
    for (const tardy of dels.filter(({ late }) => late)) await del(tardy);
  }

  /** Gives nothing if the plugin was killed. */
  async #call(pod, verb, share) {
    const seconds = (this.#lastMs[verb] * share) / 100_000;
    const prefix = share ? ['timeout', '--foreground', '-s', 'KILL', seconds.toFixed(3)] : [];
    const startedAt = performance.now();
    const outcome = await pod.call(verb, {}, {}, prefix);
    if (outcome.code === 0) this.#lastMs[verb] = performance.now() - startedAt;
    if (!share || outcome.code === 0 || outcome.code === 1) return outcome;
    this.tally.killed++;
    return undefined;
  }

  async #expectUnharmed(pod) {
    const { collections } = this.tally;
    await eventually(() => this.done || this.tally.collections > collections + 1, { timeoutMs: 90_000 });
    const links = await pod.links();
    for (const [index, network] of pod.networks.split(',').entries()) {
      const lease = join(this.node.ipam.dataDir, network, links[`net${index + 1}`][0]);
      expect(readFileSync(lease, 'utf8').split(/\s+/)).toEqual([pod.id, `net${index + 1}`]);
    }
    if (pod.networks.includes('data'))
      expect(await pod.programmed(this.vip)).toEqual({ rules: true, route: true });
    this.tally.live++;
  }

  async collect() {
    for (let round = 0; !this.done; round++) {
      if (round % 2 === 0) await this.node.cleanup();
      else await this.node.gc(this.ids);
      this.tally.collections++;
    }
  }

  async restart(agent) {
    while (!this.done) {
      await pause(3000);
      await (this.tally.restarts++ % 2 === 0 ? agent.kill() : agent.stop());
      await agent.start();
    }
  }

  async fillDisk() {
    const filler = join(this.node.stateDir, 'filler');
    while (!this.done) {
      await pause(2000);
      await this.node.site.attempt(['sh', '-c', 'cat /dev/zero >$0; sleep 0.7; rm $0', filler]);
    }
  }
}

test(
  `${LIFECYCLES} lifecycles with kills, lost DELs, reuse, restarts and a full disk harm no live pod and leave nothing`,
  async () => {
    const { node, agent, vip } = await startNode();
    const queue = fc.sample(fc.noBias(anyLifecycle), { seed: SEED, numRuns: LIFECYCLES });
    const churn = new Churn(node, vip);
    for (let index = 0; index < LIFECYCLES; index++)
      churn.ids.push({ id: `fresh-${index}` }, { id: `slot-${index}` });

    const workers = Array.from({ length: AT_A_TIME }, (_, slot) => churn.work(queue, slot));
    await Promise.all([
      Promise.all(workers).finally(() => (churn.done = true)),
      churn.collect(),
      churn.fillDisk(),
      churn.restart(agent),
    ]);

    // A delegate of a killed plugin may still hold its lock.
    await eventually(async () => (await node.cleanup()).code === 0 && expect(node.leftovers()).toEqual([]));
    // The host's end of a veth lasts as long as anything holds the pod's namespace.
    await eventually(async () =>
      expect(await node.site.run(['ip', 'link', 'show', 'type', 'veth'])).toBe(''),
    );
    const descriptors = `own=$(readlink /proc/1/ns/net)
      readlink /proc/[0-9]*/fd/* | grep -E '^net:|^/$|netns|/locks/' | grep -vFx "$own" || true`;
    await eventually(async () => expect(await node.site.run(['sh', '-c', descriptors])).toBe(''));
    expect([agent.isRunning, node.leftovers()]).toEqual([true, []]);
    expect(Math.min(churn.tally.live, churn.tally.killed)).toBeGreaterThan(0);
    if (process.env.BYWAY_LIFECYCLES) console.log(churn.tally);
  },
  120_000 + LIFECYCLES * 2000,
);
