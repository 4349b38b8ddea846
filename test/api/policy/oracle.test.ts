/** Random policies and labels, with real packets against the oracle. BYWAY_ROUNDS=100 is a long run; BYWAY_SEED varies it. */
import { eventually } from '../../support/eventually';
import { Random } from '../../support/random';
import { allowing } from '../../support/slowdown';
import { buildCluster, NAMESPACES } from './cluster';
import { allows } from './oracle';
import { RandomPolicies } from './random-policies';
import { startRig } from './rig';

const ROUNDS = Number(process.env.BYWAY_ROUNDS ?? 10);
const SEED = Number(process.env.BYWAY_SEED ?? 1);
const POLICY_NAMES = ['first', 'second', 'third'];
/** Under some policies no label matters. */
const MAX_CHANGES_IN_A_STEP = 12;
const PATIENCE = { timeoutMs: 60_000, intervalMs: 20 };
const MAX_DIFFERENCES_SHOWN = 60;

let rig, cluster;
beforeAll(async () => {
  rig = await startRig();
  cluster = await buildCluster(rig);
}, allowing(300_000));
afterAll(() => rig?.api.stop());

const keyOf = ({ metadata }) => `${metadata.namespace ?? ''}/${metadata.name}`;

class Run {
  readonly tally = { policies: 0, pods: 0, namespaces: 0, allowed: 0, dropped: 0 };
  readonly #random = new Random(SEED, 'policies');
  readonly #draw = new RandomPolicies(this.#random);
  readonly #objects = { ...cluster.objects };

  async start() {
    for (const pod of cluster.pods) await this.#labelPod(pod);
    for (const name of NAMESPACES) await this.#labelNamespace(name);
    await this.#compare('before any policy');
  }

  async round(number) {
    const changes = {
      policies: () => this.#changePolicy(),
      pods: () => this.#labelPod(this.#random.pick(cluster.pods)),
      namespaces: () => this.#labelNamespace(this.#random.pick(NAMESPACES)),
    };
    for (const kind of ['policies', 'policies', 'policies', 'pods', 'policies', 'namespaces']) {
      if (!(await this.#changeVerdicts(changes[kind]))) continue;
      const verdicts = await this.#compare(`in round ${number}, after a change to ${kind}`);
      this.tally[kind]++;
      cluster.connections.forEach(({ from, to }, index) => from === to || this.tally[verdicts[index]]++);
    }
  }

  async end() {
    for (const policy of this.#objects.policies.splice(0)) await rig.deletePolicy(policy);
    await this.#compare('after the last policy');
  }

  /**
   * Makes changes until one alters a verdict, so that the comparison can't pass before the last has landed.
   * They are of one kind, and so reach each watcher in order.
   */
  async #changeVerdicts(change) {
    const before = this.#verdicts().join();
    for (let changes = 0; changes < MAX_CHANGES_IN_A_STEP; changes++) {
      await change();
      if (this.#verdicts().join() !== before) return true;
    }
    return false;
  }

  /** Makes, replaces or deletes one. */
  async #changePolicy() {
    const policy = this.#draw.policy(this.#random.pick(NAMESPACES), this.#random.pick(POLICY_NAMES));
    const others = this.#objects.policies.filter((each) => keyOf(each) !== keyOf(policy));
    const isDeletion = others.length < this.#objects.policies.length && this.#random.below(3) === 0;
    await (isDeletion ? rig.deletePolicy(policy) : rig.policy(policy));
    // As it was written: the oracle would not notice a field that the CRD had pruned from the stored one.
    this.#objects.policies = isDeletion ? others : [...others, policy];
  }

  async #labelPod(pod) {
    this.#replace('pods', await rig.label(pod, this.#draw.podLabels()));
  }

  async #labelNamespace(name) {
    this.#replace('namespaces', await rig.namespace(name, this.#draw.namespaceLabels()));
  }

  #replace(kind, object) {
    this.#objects[kind] = this.#objects[kind].map((each) => (keyOf(each) === keyOf(object) ? object : each));
  }

  #verdicts() {
    return cluster.connections.map(({ judged }) => (allows(this.#objects, judged) ? 'allowed' : 'dropped'));
  }

  /** Waits until one sweep of all connections agrees with the oracle. */
  async #compare(when) {
    const verdicts = this.#verdicts();
    await eventually(async () => {
      const outcomes = await rig.connect(cluster.connections);
      const differences = cluster.connections.flatMap(({ title }, index) =>
        outcomes[index] === verdicts[index] ? [] : `${title}: ${outcomes[index]}, not ${verdicts[index]}`,
      );
      if (differences.length === 0) return;
      const shown = differences.slice(0, MAX_DIFFERENCES_SHOWN).join('\n');
      throw new Error(
        this.#report(when, `${differences.length} connections differ from the oracle:\n${shown}`),
      );
    }, PATIENCE);
    return verdicts;
  }

  #report(when, problem) {
    const { policies, pods, namespaces } = this.#objects;
    return [
      `With BYWAY_SEED=${SEED}, ${when}, ${problem}`,
      'Policies:',
      ...policies.map((policy) => JSON.stringify(policy)),
      'Labels:',
      ...[...namespaces, ...pods].map((each) => `${keyOf(each)} ${JSON.stringify(each.metadata.labels)}`),
      ...[rig.controller, ...rig.nodes.map(({ agent }) => agent)].map(
        (daemon) => `The log of ${daemon.name} ends:\n${daemon.logs().slice(-1000)}`,
      ),
    ].join('\n');
  }
}

test(
  'packets pass exactly where the oracle allows them, as policies and labels change',
  async () => {
    const run = new Run();
    await run.start();
    for (let round = 1; round <= ROUNDS; round++) await run.round(round);
    await run.end();

    const { policies, pods, namespaces, allowed, dropped } = run.tally;
    if (process.env.BYWAY_ROUNDS) console.log(run.tally);
    expect(Math.min(policies, pods, namespaces)).toBeGreaterThan(0);
    expect(Math.min(allowed, dropped) / (allowed + dropped)).toBeGreaterThan(0.15);
  },
  allowing(120_000 + ROUNDS * 60_000),
);
