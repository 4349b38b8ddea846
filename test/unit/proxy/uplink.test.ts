import { MAIN_TABLE } from '../../../src/linux/rtnetlink/routes';
import { type Family, formatAddress, formatPrefix } from '../../../src/model/net/address';
import { uplinkOf, isSettling } from '../../../src/proxy/links/uplink';
import { ROUTE_PROTOCOL } from '../../../src/proxy/marks';
import { address, NO_UPLINK, prefix } from './samples';

const LINKS = ['lo', 'eth0', 'net1', 'net2'].map((name, index) => ({
  name,
  index: index + 1,
  up: true,
  mac: undefined,
}));
const NET1 = 3;

const own = (text: string, fields = {}) => ({
  address: address(text),
  prefixLength: 24,
  linkIndex: NET1,
  state: 'usable',
  primary: true,
  ...fields,
});
const route = (destination: string, via?: string, fields = {}) => ({
  table: MAIN_TABLE,
  protocol: 2,
  metric: 0,
  linkIndex: NET1,
  destination: prefix(destination),
  gateway: via && address(via),
  ...fields,
});
const topology = (fields = {}) =>
  ({ links: LINKS, addresses: [own('192.0.2.5')], routes: [route('192.0.2.0/24')], ...fields }) as never;

function uplink(fields, { gateways = [] as string[], family = 'IPv4' as Family, names = ['net1'] } = {}) {
  return uplinkOf(
    topology(fields),
    names.map((name) => ({ name, gateways: gateways.map(address) })),
    family,
  );
}

const hops = (...args: Parameters<typeof uplink>) =>
  uplink(...args).nextHops.map(
    ({ destination, gateway }) =>
      formatPrefix(destination) + (gateway ? ` via ${formatAddress(gateway)}` : ''),
  );

test.each([
  ['is absent', { links: LINKS.slice(0, 2) }],
  ['is down', { links: LINKS.map((link) => ({ ...link, up: false })) }],
  ['has no address', { addresses: [own('10.244.0.5', { linkIndex: 2 })] }],
  ['has only the other family', { addresses: [own('2001:db8::5')] }],
  ['has a duplicate address', { addresses: [own('192.0.2.5', { state: 'duplicate' })] }],
])('there is no way out by a link that %s', (_, fields) => {
  expect(uplink(fields)).toEqual(NO_UPLINK);
});

test('the source is the oldest configured address of the first usable link', () => {
  const newestFirst = [own('2001:db8::7'), own('2001:db8::5'), own('2001:db8::9', { primary: false })];
  expect(formatAddress(uplink({ addresses: newestFirst }, { family: 'IPv6' }).sources[0])).toBe(
    '2001:db8::5',
  );
  const second = uplink({ addresses: [own('192.0.2.6', { linkIndex: 4 })] }, { names: ['net1', 'net2'] });
  expect(second).toMatchObject({ links: [{ name: 'net2' }], sources: [address('192.0.2.6')] });
});

test("the last resort is IPAM's router if it is on the link, and else the link", () => {
  expect(hops({}, { gateways: ['2001:db8::1', '192.0.2.1'] })).toEqual([
    '192.0.2.0/24',
    '0.0.0.0/0 via 192.0.2.1',
  ]);
  expect(hops({}, { gateways: ['198.51.100.1'] })).toEqual(['192.0.2.0/24', '0.0.0.0/0']);
  const v6 = { addresses: [own('2001:db8::5')], routes: [route('fe80::/64')] };
  expect(hops(v6, { family: 'IPv6', gateways: ['fe80::1'] })).toEqual(['::/0 via fe80::1']);
});

test("the link's routes count in any table, the main one first, but never Byway's own or another link's", () => {
  const routes = [
    route('0.0.0.0/0', '10.244.0.1', { linkIndex: 2 }),
    route('0.0.0.0/0', '192.0.2.1', { table: 100 }),
    route('192.0.2.0/24', undefined, { table: 100 }),
    route('198.51.100.0/24', '192.0.2.2', { table: 100 }),
    route('198.51.100.0/24', '192.0.2.3', { metric: 50 }),
    route('10.96.0.1/32', undefined, { protocol: ROUTE_PROTOCOL }),
  ];
  expect(hops({ routes }, { gateways: ['192.0.2.9'] })).toEqual([
    '192.0.2.0/24',
    '0.0.0.0/0 via 192.0.2.1',
    '198.51.100.0/24 via 192.0.2.3',
  ]);
});

test.each([
  [['tentative'], true],
  [['tentative', 'usable'], false],
  [['duplicate'], false],
  [[], false],
])('with IPv6 addresses %j, settling is %s', (states, expected) => {
  const addresses = states.map((state, index) => own(`2001:db8::${index + 1}`, { state }));
  expect(isSettling(topology({ addresses }), [{ name: 'net1', gateways: [] }])).toBe(expected);
});
