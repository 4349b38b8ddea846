import { sliceEntriesOf } from '../../../src/controller/policy/slice-entries';
import { parseAddress } from '../../../src/model/net/address';

const use = (id, namespace = 'shop') => ({
  namespace,
  selector: { id },
  attachments: new Set(['shop/net']),
  ports: new Set(),
});

function held(name, source, { address = '192.0.2.5', attachment = 'shop/net', ...pod } = {}) {
  return {
    pod: { name, createdAt: '', namedPorts: [], terminating: false, ...pod },
    attachment,
    address: parseAddress(address),
    source,
  };
}

const selectorsOf = (addresses, networkOf = (attachment) => attachment) =>
  sliceEntriesOf(addresses, ({ name }) => [use(name)], networkOf).entries.flatMap(
    ({ selectors }) => selectors,
  );

test.each([
  ['was given it, against an older that added it', held('b', 'given'), held('a', 'late')],
  ['has it, against a guest that reports it', held('b', 'late'), held('a', 'guest')],
  ['is older', held('a', 'given'), held('b', 'given')],
  ['was given it after one that terminates', held('b', 'given'), held('a', 'given', { terminating: true })],
  ['terminates, against one that added it', held('b', 'given', { terminating: true }), held('a', 'late')],
])('an address has the labels of the pod that %s', (_, winner, loser) => {
  expect([selectorsOf([winner, loser]), selectorsOf([loser, winner])]).toEqual([
    [winner.pod.name],
    [winner.pod.name],
  ]);
});

test("a pod is a peer on another attachment only if that is on the policy's network", () => {
  const other = [held('a', 'given', { attachment: 'shop/other' })];
  expect([selectorsOf(other), selectorsOf(other, () => 'joined')]).toEqual([[], ['a']]);
});

test('a namespace that would overfill a slice is left out of it, and no other', () => {
  const many = Array.from({ length: 2000 }, (_, at) => use(`${at}`.padStart(16, 'x'), 'greedy'));
  const pods = Array.from({ length: 40 }, (_, at) => held(`p${at}`, 'given', { address: `10.0.${at}.5` }));
  const { entries, leftOut } = sliceEntriesOf(
    pods,
    ({ name }) => [...many, use(name)],
    (each) => each,
  );
  expect(leftOut).toEqual(['greedy']);
  expect(entries.map(({ selectors }) => selectors)).toEqual(pods.map(({ pod }) => [pod.name]));
});

test('a policy for several networks finds a peer on all, but for those where another pod has the address', () => {
  const attachments = new Set(['shop/net', 'shop/free', 'shop/taken']);
  const wide = { ...use('wide'), selector: { id: 'wide', across: true }, attachments };
  const { entries } = sliceEntriesOf(
    [held('peer', 'given'), held('stranger', 'given', { attachment: 'shop/taken' })],
    ({ name }) => (name === 'peer' ? [wide, use('narrow')] : []),
    (each) => each,
  );
  expect(entries.map(({ attachment, selectors }) => [attachment, ...selectors])).toEqual([
    ['shop/net', 'narrow', 'wide'],
    ['shop/free', 'wide'],
  ]);
});
