import { holderOf, membersOf, observeGateways } from '../../../../src/controller/gateways/members';
import { freeStaticAddresses, nextStep } from '../../../../src/controller/gateways/rollout';
import { parseAddresses } from '../../../../src/model/net/address';

/** Pods a, b..., each well and up to date but for the words that describe it. */
function observe(...descriptions) {
  const all = descriptions.map((words, index) => {
    const [name, is] = ['abc'[index], (word) => words.split(' ').includes(word)];
    const pod = {
      name,
      uid: name,
      createdAt: '',
      speaksBgp: is('bgp'),
      node: is('unschedulable') ? undefined : is('nodeless') ? 'gone' : is('apart') ? 'other' : 'node',
      addresses: is('addressless') ? [] : [`10.0.0.${index}`],
      staticAddresses: [],
      revision: is('old') ? 'old' : 'new',
      ready: !is('unready') && !is('unschedulable'),
      terminating: is('terminating'),
      finished: is('finished'),
      waitingReason: is('waiting') || is('unschedulable') ? 'ImagePullBackOff' : undefined,
    };
    const status = {
      holder: is('holder'),
      peers: is('uninformed') ? [] : ['a', 'b', 'c'],
      silentAtMs: is('silent') ? 0 : 2,
      unsynced: is('unsynced') ? ['a', 'b', 'c'] : [],
      sessions: is('bgp') ? [{ families: is('ipv4-only') ? ['IPv4'] : ['IPv4', 'IPv6'] }] : undefined,
      holderSinceMs: Number(is('lately')),
    };
    const member = { ...pod, admitted: !is('newcomer'), ...(is('moved') && { addresses: ['10.0.0.99'] }) };
    return { ...pod, member, status: is('unreported') ? undefined : status };
  });
  return observeGateways(
    all,
    all.map(({ member }) => member),
    { statusOf: (pod) => pod.status, hasNode: (node) => node !== 'gone' },
    1,
  );
}

test.each([
  [['holder', ''], 'wait'],
  [['holder'], 'create'],
  [['holder', 'terminating'], 'create'],
  [['holder', 'finished'], 'delete b'],
  [['holder', 'moved'], 'delete b'],
  [['holder', 'newcomer moved'], 'wait'],
  [['holder', '', ''], 'delete b'],
  [['holder', 'apart', ''], 'delete c'],
  [['holder old', 'old'], 'delete b'],
  [['holder old', 'old unready'], 'delete b'],
  [['holder old', 'unready'], 'wait'],
  [['holder old', 'newcomer'], 'wait'],
  [['holder old', 'unreported'], 'wait'],
  [['holder old', ''], 'delete a'],
  [['holder old', 'unsynced'], 'wait'],
  [['holder old bgp', 'bgp'], 'delete a'],
  [['holder old bgp', 'bgp ipv4-only'], 'wait'],
  [['holder old', 'bgp unschedulable'], 'wait'],
  [['old unreported', 'old unreported'], 'wait'],
  [['holder silent', ''], 'wait'],
  [['holder unready', ''], 'wait'],
  [['holder silent unready', ''], 'delete a'],
  [['holder silent unready', 'silent unready'], 'wait'],
  [['holder old silent unready', 'old silent unready'], 'wait'],
  [['holder nodeless', 'unready'], 'delete a'],
])('with pods %j the next step is to %s', (descriptions, expected) => {
  const gateways = observe(...descriptions);
  const step = nextStep(gateways, holderOf(gateways, 'a'), {
    replicas: 2,
    revision: 'new',
    staticAddresses: [],
  });
  expect([step.kind, step.pod?.name].join(' ').trim()).toBe(expected);
});

test.each([
  ['holder', 'newcomer', true],
  ['holder', 'newcomer addressless', false],
  ['holder uninformed', 'newcomer', false],
  ['holder uninformed silent', 'newcomer', false],
  ['holder uninformed silent unready', 'newcomer', true],
  ['holder uninformed terminating', 'newcomer', true],
  ['uninformed unready waiting', 'newcomer', true],
  ['holder uninformed unready waiting', 'newcomer', false],
  ['newcomer uninformed', 'newcomer', true],
  ['holder uninformed', '', true],
])('beside a pod that is %j, one that is %j is admitted: %s', (first, second, admitted) => {
  expect(membersOf(observe(first, second))[1].admitted).toBe(admitted);
});

test('of two that are reported as the holder the later counts, or else the present one', () => {
  expect(holderOf(observe('holder', 'holder lately'), 'a').pod.name).toBe('b');
  expect(holderOf(observe('holder', 'holder'), 'b').pod.name).toBe('b');
});

test('a pod takes one static address of each family, or none', () => {
  const offered = ['fd00::1/64', '10.0.0.1/24', '10.0.0.2/24'];
  expect(freeStaticAddresses(offered, parseAddresses(['10.0.0.1']))).toEqual(['10.0.0.2/24', 'fd00::1/64']);
  expect(freeStaticAddresses(offered, parseAddresses(['fd00::1']))).toBeUndefined();
  expect(freeStaticAddresses([], [])).toEqual([]);
});

test("a member keeps its index, and a new one takes a leaving member's only if none is free", () => {
  const indexesOf = (...members) =>
    membersOf(
      members.map(([index, terminating], uid) => ({
        pod: { uid, terminating, addresses: [], staticAddresses: [] },
        member: { index },
      })),
    ).map(({ index }) => index);
  expect(indexesOf([2], [0, true], [], [])).toEqual([2, 0, 1, 3]);
  expect(indexesOf(...[0, 1, 2, 3, 4, 5, 6, 7].map((index) => [index, index === 5]), []).at(-1)).toBe(5);
});

test.each([
  [1, true, ['holder old'], 'create'],
  [1, false, ['holder old'], 'delete a'],
  [1, true, ['holder old', 'unready'], 'wait'],
  [1, true, ['holder old', ''], 'delete a'],
  [1, true, ['holder old', 'unschedulable'], 'delete a'],
  [1, true, ['holder old', 'old unready'], 'delete b'],
  [3, true, ['holder old', 'old', 'bgp unschedulable'], 'delete b'],
  [3, true, ['holder old bgp', 'old bgp', 'bgp unschedulable'], 'wait'],
])(
  'with %d replicas, a spare address: %s, and pods %j the next step is to %s',
  (replicas, hasSpareAddress, descriptions, expected) => {
    const gateways = observe(...descriptions);
    const step = nextStep(gateways, holderOf(gateways), {
      replicas,
      revision: 'new',
      staticAddresses: [],
      hasSpareAddress,
    });
    expect([step.kind, step.pod?.name].join(' ').trim()).toBe(expected);
  },
);
