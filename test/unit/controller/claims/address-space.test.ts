import { chooseAddresses } from '../../../../src/controller/claims/addresses/choose-addresses';
import { AddressSpace } from '../../../../src/controller/claims/addresses/address-space';
import { formatAddress, parseAddress, parseAddresses, parsePrefix } from '../../../../src/model/net/address';
import { rangeOf } from '../../../../src/model/net/address-range';

const pool = (cidr, { only = undefined, allocation = 'Auto', deleting = false, ...rest } = {}) => ({
  network: 'n/net',
  subnets: [rangeOf(parsePrefix(cidr))],
  object: { deleting, spec: { allocation, namespaceSelector: only && { matchLabels: { team: only } } } },
  ...rest,
});
const spaceOf = (pools, taken = []) =>
  new AddressSpace(pools, (team) => ({ team }), new Set(parseAddresses(taken)));
const requester = { network: 'n/net', namespace: 'a' };

/** The last byte of every address that automatic picks give, in order. */
function drain(pools, who = requester) {
  const space = spaceOf(pools);
  const hosts = [];
  for (let pick; (pick = space.pick(who, 'IPv4')).address; space.take(pick.address))
    hosts.push(parseInt(pick.address.slice(-2), 16));
  return hosts;
}
const span = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);
const WIDE = pool('10.0.0.0/26');
const OUTSIDE_NARROW = [...span(17, 31), ...span(48, 62), ...span(1, 16)];

test.each([
  ['the lowest come last', [WIDE], [...span(17, 62), ...span(1, 16)]],
  ['equal pools are one', [WIDE, WIDE], [...span(17, 62), ...span(1, 16)]],
  ['a /32 and a /31 give all', [pool('10.0.0.9/32'), pool('10.0.0.4/31')], [9, 4, 5]],
  ['Manual reserves a part', [WIDE, pool('10.0.0.32/28', { allocation: 'Manual' })], OUTSIDE_NARROW],
  ['Drain retires a part', [pool('10.0.0.32/28', { allocation: 'Drain' }), WIDE], OUTSIDE_NARROW],
  ['a closed pool closes a part', [WIDE, pool('10.0.0.32/28', { only: 'b' })], OUTSIDE_NARROW],
  [
    'a part stays open in a draining pool',
    [pool('10.0.0.0/24', { allocation: 'Drain' }), pool('10.0.0.8/30')],
    [9, 10],
  ],
  [
    'either of two equal pools opens it',
    [pool('10.0.0.8/30', { only: 'b' }), pool('10.0.0.8/30', { only: 'a' })],
    [9, 10],
  ],
  [
    "one that is deleted, broken or another network's gives none",
    [
      pool('10.0.0.0/30', { deleting: true }),
      pool('10.0.0.4/30', { problem: {} }),
      pool('10.0.0.8/30', { network: 'n/other' }),
    ],
    [],
  ],
])('%s', (_story, pools, hosts) => expect(drain(pools)).toEqual(hosts));

test('a shared address comes only from a pool that is open to all', () => {
  expect(drain([pool('10.0.0.8/30', { only: 'a' }), pool('10.0.0.12/30')], { network: 'n/net' })).toEqual([
    13, 14,
  ]);
});

test.each([
  ['10.0.0.33', undefined],
  ['10.0.0.0', /network or broadcast/],
  ['10.0.0.63', /network or broadcast/],
  ['10.0.0.5', /in use/],
  ['10.0.0.49', /being drained/],
  ['10.0.1.1', /in no pool/],
  ['::a00:21', /in no pool/],
])('a request for %s', (text, problem) => {
  const pools = [
    WIDE,
    pool('10.0.0.32/28', { allocation: 'Manual' }),
    pool('10.0.0.48/30', { allocation: 'Drain' }),
  ];
  const address = parseAddress(text);
  expect(spaceOf(pools, ['10.0.0.5']).request(requester, address)).toMatchObject(
    problem ? { problem: { cause: expect.stringMatching(problem) } } : { address },
  );
});

test.each([
  ['stays', {}, ['10.0.0.1'], undefined],
  ['is changed on request', { addresses: ['10.0.0.2'] }, ['10.0.0.2'], undefined],
  ['stays while the one asked for is taken', { addresses: ['10.0.0.5'] }, ['10.0.0.1'], 'AddressTaken'],
  ["stays while another family can't be had", { families: ['IPv6'] }, ['10.0.0.1'], 'NoAddressPool'],
])('an address that a claim has %s', (_story, request, expected, reason) => {
  const space = spaceOf([WIDE], ['10.0.0.1', '10.0.0.5']);
  const asked = { ...request, addresses: parseAddresses(request.addresses) };
  const { addresses, problem } = chooseAddresses(space, requester, asked, parseAddresses(['10.0.0.1']));
  expect([addresses.map(formatAddress), problem?.reason]).toEqual([expected, reason]);
});
