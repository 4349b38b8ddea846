import {
  likelyMeant,
  parseAddressTarget,
  parseNamespace,
  parseNodeName,
  parsePodName,
  parseServiceTarget,
  parseTarget,
} from '../../../src/cli/cluster/names';
import { commandFirst } from '../../../src/cli/flags';
import { parseAddress } from '../../../src/model/net/address';

test.each([
  ['web', { name: 'web' }],
  [' Service/web\r\n', { name: 'web' }],
  ['shop/web:8080', { namespace: 'shop', name: 'web', port: '8080' }],
  ['svc/svc/web', { namespace: 'svc', name: 'web' }],
  ['web.shop', { namespace: 'shop', name: 'web' }],
  ['web.shop.svc.cluster.local.:http', { namespace: 'shop', name: 'web', port: 'http' }],
])('the Service %j', (text, expected) => expect(parseServiceTarget(text)).toEqual(expected));

test.each(['', '..', '/web', 'a/b/c', 'web:', 'web:1:2', '10.96.0.1', 'w b', 'web?watch=1'])(
  '%j names no Service',
  (text) => {
    expect(() => parseServiceTarget(text)).toThrow('names no Service');
  },
);

test('pods and namespaces are written as for kubectl', () => {
  expect(['pod/a.b', 'shop/a'].map(parsePodName)).toEqual([
    { name: 'a.b' },
    { namespace: 'shop', name: 'a' },
  ]);
  for (const text of ['', '..', '/a', 'a/b/c']) expect(() => parsePodName(text)).toThrow('names no pod');
  expect(parseNamespace('=shop')).toBe('shop');
});

test.each([
  [['pod/a.b'], { kind: 'pod', name: 'a.b' }],
  [[' Pods/shop/a\r'], { kind: 'pod', namespace: 'shop', name: 'a' }],
  [['po', 'a'], { kind: 'pod', name: 'a' }],
  [['service', 'web:80'], { kind: 'service', name: 'web', port: '80' }],
  [['pod'], { kind: 'service', name: 'pod' }],
  [['svc/pod/web'], { kind: 'service', namespace: 'pod', name: 'web' }],
])('explain takes %j', (words, expected) => expect(parseTarget(...words)).toEqual(expected));

test.each([
  ...[
    '192.0.2.5',
    ' 192.0.2.5/24\r',
    '192.000.002.005',
    '192.0.2.5:80',
    '::ffff:192.0.2.5',
    'IP/192.0.2.5',
  ].map((text) => [[text], '192.0.2.5', undefined]),
  ...[
    'FD00:0::5',
    'fd00::5/64',
    '[fd00::5]:443',
    'fd00::5%net1',
    'address/fd00::5/64',
    'address/fd00--5',
  ].map((text) => [[text], 'fd00::5', undefined]),
  [['address', '192.0.2.5'], '192.0.2.5', undefined],
  [['192.0.2.5.blue'], '192.0.2.5', 'blue'],
  [['podaddress/192.0.2.5'], '192.0.2.5', ''],
  [['podaddress.byway.dev/fd00--5.a.b'], 'fd00::5', 'a.b'],
])('explain takes %j for an address', (words, address, networkName) =>
  expect(parseAddressTarget(...words)).toEqual({
    kind: 'address',
    address: parseAddress(address),
    networkName,
  }),
);

test.each(['address', 'address/web', 'ip/web:80', 'fd00--5', 'cafe:80', 'db.12', 'pod/192.0.2.5', '1/web'])(
  '%j is left to name a Service or pod',
  (text) => expect(parseAddressTarget(text)).toBeUndefined(),
);

test.each([['192.0.2.256'], ['192.0.2'], ['192.0.2.5/33'], ['fd00:::5'], ['address/fd00::g'], ['ip', 'web']])(
  '%j is refused as no address',
  (...words) => expect(() => parseAddressTarget(...words)).toThrow('is not an IP address'),
);

test("a second name is refused, as is a node's name that would widen a selector", () => {
  expect(() => parseTarget('web', 'client')).toThrow('a client goes after --from');
  expect(() => parseTarget('pod/')).toThrow('names no pod');
  expect(parseNodeName(' Node/Worker-1.example\n')).toBe('worker-1.example');
  expect(() => parseNodeName('n1,metadata.name=x')).toThrow("is not a node's name");
});

test('only a near miss is suggested', () => {
  expect(['stroage', 'db', 'x'].map((typed) => likelyMeant(typed, ['web', 'storage']))).toEqual([
    'storage',
    undefined,
    undefined,
  ]);
});

test("a flag's value is not taken for the command", () => {
  expect(commandFirst(['-n', 'status', '--context=x', 'explain', 'web'])).toEqual([
    'explain',
    '-n',
    'status',
    '--context=x',
    'web',
  ]);
  expect(commandFirst(['--help'])).toEqual(['--help']);
});
