/** Random policies and labels for the pods of `cluster.ts`. */
import type { Random } from '../../support/random';
import {
  addressesOf,
  HOSTS,
  JOINED,
  JOINED_SUBNET,
  NAMESPACES,
  OTHER,
  OTHER_SUBNET,
  PORT_NAMES,
  PORTS,
  PROTOCOLS,
} from './cluster';
import { POLICY_FOR } from './oracle';

const POD_LABELS = { app: ['a', 'b'], tier: ['front', 'back'] };
const NAMESPACE_LABELS = { team: ['x', 'y'], stage: ['test', 'live'] };
/** The last two hold the ClusterIPs, and so must allow nothing. */
const WIDE_BLOCKS = ['0.0.0.0/0', '::/0', '10.96.0.0/16', 'fd96::/108'];

/** In the lists to pick from, a choice that is there twice is twice as likely. */
export class RandomPolicies {
  constructor(readonly random: Random) {}

  /** A label that is null is absent. */
  podLabels() {
    return this.#labels(POD_LABELS);
  }

  namespaceLabels() {
    return Object.fromEntries(Object.entries(this.#labels(NAMESPACE_LABELS)).filter(([, value]) => value));
  }

  policy(namespace, name) {
    const { random } = this;
    const both = ['Ingress', 'Egress'];
    const spec = {
      podSelector: this.#selector(POD_LABELS),
      policyTypes: random.pick([
        undefined,
        undefined,
        undefined,
        [],
        ['Ingress'],
        ['Egress'],
        ['Egress'],
        both,
      ]),
      ingress: this.#list([0, 1, 1, 2, 2, 3], () => this.#rule('from')),
      egress: this.#list([0, 0, 1, 2, 2, 3], () => this.#rule('to')),
    };
    return { metadata: { namespace, name, annotations: { [POLICY_FOR]: this.#policyFor(namespace) } }, spec };
  }

  #policyFor(namespace) {
    const { random } = this;
    const spelled = (key) => (random.below(2) ? key.replace(`${namespace}/`, '') : key);
    const [one, another] = random.shuffled(JOINED).map(spelled);
    const other = spelled(OTHER);
    // Without its namespace, an attachment of another namespace is one that doesn't exist.
    const bare = random.pick(JOINED).split('/')[1];
    const lists = [`${one},${another}`, ` ${other} , ${one} `, `missing, ${one}`];
    return random.pick([one, one, one, one, one, ...lists, ...lists, other, bare, bare, undefined]);
  }

  #rule(peers) {
    return {
      [peers]: this.#list([0, 1, 1, 1, 2, 2, 3], () => this.#peer()),
      ports: this.#list([0, 0, 1, 1, 2, 3], () => this.#port()),
    };
  }

  #peer() {
    const podSelector = this.#selector(POD_LABELS);
    const byName = { 'kubernetes.io/metadata.name': NAMESPACES };
    const namespaceSelector = this.#selector(this.random.pick([NAMESPACE_LABELS, NAMESPACE_LABELS, byName]));
    const both = { podSelector, namespaceSelector };
    const ipBlock = this.#ipBlock();
    return this.random.pick([{ podSelector }, { namespaceSelector }, both, both, { ipBlock }, { ipBlock }]);
  }

  #ipBlock() {
    const { random } = this;
    const family = random.below(2);
    const subnet = random.pick([JOINED_SUBNET, JOINED_SUBNET, JOINED_SUBNET, OTHER_SUBNET]);
    const blockOf = (host, bits) =>
      `${addressesOf(subnet, (host >> bits) << bits)[family]}/${[32, 128][family] - bits}`;
    const [host, bits] = [random.pick(HOSTS), random.pick([0, 2, 4, 5, 6, 7, 8])];
    const inside = HOSTS.filter((each) => each >> bits === host >> bits);
    const except =
      bits === 0
        ? undefined
        : this.#list([0, 1, 1, 2], () => blockOf(random.pick(inside), random.below(bits)));
    const own = { cidr: blockOf(host, bits), except };
    return random.pick([
      own,
      own,
      own,
      own,
      { cidr: WIDE_BLOCKS[family], except },
      { cidr: random.pick(WIDE_BLOCKS) },
    ]);
  }

  #port() {
    const { random } = this;
    const protocol = random.pick([undefined, ...PROTOCOLS]);
    const port = random.pick(PORTS);
    const name = PORT_NAMES[random.pick([protocol, protocol, protocol, 'TCP', 'UDP']) ?? 'TCP'];
    const ranges = [
      { port, endPort: port + random.pick([0, 1, 1, 2]) },
      { port: random.pick([1, port]), endPort: random.pick([port, port, 65_535]) },
    ];
    const invalid = [{ port, endPort: port - 1 }, { port: name, endPort: port }, { endPort: port }];
    const valid = [{}, {}, { port }, { port }, { port: name }, { port: name }, { port: name }, ...ranges];
    return { protocol, ...random.pick(random.below(20) === 0 ? invalid : valid) };
  }

  #selector(labels) {
    const { random } = this;
    const key = random.pick(Object.keys(labels));
    const matchLabels = { [key]: random.pick(labels[key]) };
    const [first, second] = [this.#expression(labels), this.#expression(labels)];
    const single = [{}, { matchLabels }, { matchExpressions: [first] }];
    const double = [{ matchLabels, matchExpressions: [first] }, { matchExpressions: [first, second] }];
    return random.pick(random.below(6) === 0 ? double : single);
  }

  #expression(labels) {
    const { random } = this;
    const key = random.pick(Object.keys(labels));
    const operator = random.pick(['In', 'NotIn', 'Exists', 'DoesNotExist']);
    const values = random.shuffled(labels[key]).slice(0, 1 + random.below(2));
    return { key, operator, values: operator.endsWith('In') ? values : undefined };
  }

  #labels(labels) {
    return Object.fromEntries(
      Object.keys(labels).map((key) => [key, this.random.pick([...labels[key], null])]),
    );
  }

  /** A list of one of these lengths. One of none is either empty or absent. */
  #list(lengths, item) {
    const length = this.random.pick(lengths);
    return length === 0 ? this.random.pick([[], undefined]) : Array.from({ length }, item);
  }
}
