import { ProbeSources } from '../../../src/agent/reachability/probe-sources';
import { Suspects } from '../../../src/agent/reachability/suspects';
import { parseAddress, parsePrefix } from '../../../src/model/net/address';

const backend = (host) => ({ network: 'data', address: parseAddress(`10.0.${host >> 8}.${host & 255}`) });
const uplink = { nextHops: [{ destination: parsePrefix('10.0.0.0/16'), linkIndex: 2 }] };
const pod = (namespace, more = {}) => ({
  namespace,
  family: 'IPv4',
  uplink,
  canAsk: true,
  sinceRound: 0,
  ...more,
});

/** Runs rounds in which the pods that `hear` get their answers. */
function simulate(
  pods,
  { backends = [backend(1)], firstTurn = 0, rounds = 10, hears = () => false, ownerOf = String } = {},
) {
  const [changes, probesByRound] = [[], []];
  const suspects = new Suspects(({ address }, isUnreachable) => changes.push([address, isUnreachable]));
  for (const [index, each] of backends.entries()) suspects.add(each, [ownerOf(index)], firstTurn);
  for (let round = 1; round <= rounds; round++) {
    const asked = [];
    const sources = new ProbeSources(pods.filter(({ sinceRound }) => sinceRound <= round));
    suspects.probe(round, {
      sourcesFor: ({ address }) => (sources.canJudge(address) ? sources : undefined),
      ask: (source, target) => asked.push([source, target]) > 0,
    });
    probesByRound.push(asked.length);
    for (const [source, target] of asked) if (hears(source)) suspects.clear(target);
  }
  return { changes, probesByRound };
}

test('twelve probes in six rounds confirm it, and one in each six rounds follows', () => {
  const { changes, probesByRound } = simulate([pod('a')], { rounds: 18 });
  expect(changes).toEqual([[backend(1).address, true]]);
  expect(probesByRound.join('')).toBe('222222000001000001');
});

test("a tenant's 200 deaf pods don't outvote another's one, wherever the turn begins", () => {
  const pods = [...Array.from({ length: 200 }, () => pod('deaf')), pod('sound')];
  for (let firstTurn = 0; firstTurn < 402; firstTurn++)
    expect(simulate(pods, { firstTurn, hears: ({ namespace }) => namespace === 'sound' }).changes).toEqual(
      [],
    );
});

test('one namespace in sixty, or the pod that last heard an answer, is enough to keep a backend', () => {
  const hears = ({ isSound }) => isSound;
  const deaf = (namespaceOf) => Array.from({ length: 59 }, (_, index) => pod(namespaceOf(index)));
  for (let firstTurn = 0; firstTurn < 60; firstTurn++) {
    const ofOwnNamespace = [...deaf(String), pod('sound', { isSound: true })];
    const proven = [...deaf(() => 'all'), pod('all', { isSound: true, heardInRound: 0 })];
    for (const pods of [ofOwnNamespace, proven])
      expect(simulate(pods, { firstTurn, hears }).changes).toEqual([]);
  }
});

test("a tenant's thousand silent backends leave room for another's", () => {
  const backends = Array.from({ length: 1001 }, (_, host) => backend(host + 1));
  const ownerOf = (index) => (index < 1000 ? 'many' : 'one');
  const { changes } = simulate([pod('a')], { backends, ownerOf, rounds: 40 });
  expect(changes).toHaveLength(257);
  expect(changes).toContainEqual([backends.at(-1).address, true]);
});

test('a new pod asks in its first round', () => {
  const pods = [pod('deaf'), pod('sound', { sinceRound: 9 }), pod('deaf too', { sinceRound: 9 })];
  const { changes } = simulate(pods, { rounds: 9, hears: ({ namespace }) => namespace === 'sound' });
  expect(changes.map(([, isUnreachable]) => isUnreachable)).toEqual([true, false]);
});

test("a pod that can't ask keeps the backend in for all", () => {
  expect(simulate([pod('deaf'), pod('ipvlan', { canAsk: false })]).changes).toEqual([]);
});

test('a thousand suspects get no more than 128 probes a round, and each its turn', () => {
  const backends = Array.from({ length: 1000 }, (_, host) => backend(host + 1));
  const { changes, probesByRound } = simulate([pod('a')], { backends, rounds: 110 });
  expect(Math.max(...probesByRound)).toBeLessThanOrEqual(129);
  expect(changes).toHaveLength(1000);
});
