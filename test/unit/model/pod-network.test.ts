import { Networks, readPodNetwork } from '../../../src/model/api/pod-network';

const labels = { trusted: { trust: 'yes' }, plain: {} };
const podNetwork = (name, year, spec) =>
  readPodNetwork({ metadata: { name, creationTimestamp: `${year}-01-01T00:00:00Z` }, spec });
const networks = (...list) => new Networks(list, (namespace) => labels[namespace]);

test('an attachment that none claims is a network of its own, open to all', () => {
  expect([networks().keyOf('a/net'), networks().mayPublish('a/net', 'unknown')]).toEqual(['a/net', true]);
});

test('the older claim wins in either order, even a wildcard, and the name breaks a tie', () => {
  const list = [
    podNetwork('a-young', 2021, { attachments: ['plain/net'] }),
    podNetwork('old', 2020, { attachments: ['*/net'], attachmentNamespaceSelector: {} }),
    podNetwork('old-too', 2020, { attachments: ['plain/net'] }),
  ];
  expect([networks(...list).keyOf('plain/net'), networks(...list.reverse()).keyOf('plain/net')]).toEqual([
    'old',
    'old',
  ]);
});

test('the namespace selector confines the wildcard alone', () => {
  const storage = networks(
    podNetwork('storage', 2020, {
      attachments: ['*/net', 'plain/named'],
      attachmentNamespaceSelector: { matchLabels: { trust: 'yes' } },
    }),
  );
  expect(['trusted/net', 'plain/net', 'plain/named'].map((each) => storage.keyOf(each))).toEqual([
    'storage',
    'plain/net',
    'storage',
  ]);
});

test('a namespace that is unknown passes no selector', () => {
  const serviceNamespaceSelector = { matchExpressions: [{ key: 'trust', operator: 'DoesNotExist' }] };
  const closed = networks(podNetwork('closed', 2020, { attachments: ['a/net'], serviceNamespaceSelector }));
  expect(['plain', 'trusted', 'unknown'].map((each) => closed.mayPublish('a/net', each))).toEqual([
    true,
    false,
    false,
  ]);
});
