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
  {
    backends = [backend(1)],
    firstTurn = 0,
    rounds = 10,
    hears = () => false,
    canAsk = () => true,
    ownerOf = String,
  } = {},
) {
  const [changes, probesByRound] = [[], []];
  let round;
  const changedInRound = [];
  const suspects = new Suspects(({ address }, isUnreachable) => {
    changes.push([address, isUnreachable]);
    changedInRound.push(round);
  });
  for (const [index, each] of backends.entries()) suspects.add(each, [ownerOf(index)], firstTurn);
  for (round = 1; round <= rounds; round++) {
    const asked = [];
    const sources = new ProbeSources(pods.filter(({ sinceRound }) => sinceRound <= round));
    suspects.probe(round, {
      sourcesFor: (suspect) => (sources.canJudge(suspect) ? sources : undefined),
      ask: (source, target) => canAsk(round) && asked.push([source, target]) > 0,
    });
    probesByRound.push(asked.length);
    for (const [source, target] of asked) if (hears(source, round, target)) suspects.noteAnswer(target);
  }
  return { changes, changedInRound, probesByRound };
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
  const { changes } = simulate(pods, { rounds: 10, hears: ({ namespace }) => namespace === 'sound' });
  expect(changes.map(([, isUnreachable]) => isUnreachable)).toEqual([true, false]);
});

test("a pod that can't ask keeps the backend in for all", () => {
  expect(simulate([pod('deaf'), pod('ipvlan', { canAsk: false })]).changes).toEqual([]);
});

const many = (length) => Array.from({ length }, (_, host) => backend(host + 1));

test('a thousand suspects get no more than about 512 probes a round, and each its turn', () => {
  const { changes, probesByRound } = simulate([pod('a')], { backends: many(1000), rounds: 110 });
  expect(Math.max(...probesByRound)).toBeLessThanOrEqual(513);
  expect(Math.max(...probesByRound.slice(-20))).toBe(128);
  expect(changes).toHaveLength(1000);
});

test("a full node's 110 backends are confirmed as soon as one would be", () => {
  const { changedInRound } = simulate([pod('a', { heardInRound: 0 })], { backends: many(110) });
  expect(changedInRound).toEqual(Array(110).fill(7));
});

test('backends that answer again at different retries come back together, without one that stays silent', () => {
  const backends = many(300);
  const hears = (_source, round, { address }) => round >= 30 && address !== backends[0].address;
  const { changes, changedInRound } = simulate([pod('a')], { backends, rounds: 50, hears });
  const backIn = changedInRound.filter((_, index) => !changes[index][1]);
  expect(backIn).toEqual(Array(299).fill(backIn[0]));
  expect(backIn[0]).toBeLessThanOrEqual(30 + 12);
});

test("a round in which a pod can't ask doesn't bring a backend back, but six in a row do", () => {
  const statesWith = (canAsk) =>
    simulate([pod('a')], { rounds: 30, canAsk }).changes.map(([, isUnreachable]) => isUnreachable);
  expect(statesWith((round) => round !== 3 && round !== 13)).toEqual([true]);
  expect(statesWith((round) => round < 12)).toEqual([true, false]);
});

test.each([
  ['is asked for once its first pod is found', 15, true, [15], 16],
  ["is dropped once a pod is found that can't ask", 15, false, [], 15],
  ['is dropped if no pod is found', Infinity, true, [], 201],
])('a backend that an earlier agent found unreachable %s', (_, podFoundInRound, canAsk, asked, changed) => {
  const [changedInRound, askedInRound] = [[], []];
  let round;
  const suspects = new Suspects(() => changedInRound.push(round));
  suspects.inherit(backend(1), ['a']);
  for (round = 1; round <= 300; round++) {
    const hasPods = round >= podFoundInRound;
    suspects.probe(round, {
      sourcesFor: () => (hasPods && canAsk ? new ProbeSources([pod('a')]) : undefined),
      hasPodsFor: () => hasPods,
      ask: () => askedInRound.push(round) > 0,
    });
    if (askedInRound.length > 0) suspects.noteAnswer(backend(1));
  }
  expect({ askedInRound, changedInRound }).toEqual({ askedInRound: asked, changedInRound: [changed] });
});
