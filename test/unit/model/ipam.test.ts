import fc from 'fast-check';
import { formatAddress } from '../../../src/model/net/address';
import { addressAt, without } from '../../../src/model/net/address-range';
import { readIpam } from '../../../src/model/npwg/ipam';
import { parseIpamConfig } from '../../../src/model/npwg/ipam-config';

function read(config) {
  const { ranges, gateways } = readIpam(typeof config === 'string' ? config : JSON.stringify(config));
  const text = ({ family, first, last }) =>
    [first, last].map((each) => formatAddress(addressAt(family, each)));
  return [ranges.map((range) => text(range).join('-')), gateways.map(formatAddress)];
}

test.each([
  [{ type: 'host-local', subnet: '10.0.0.0/24' }, ['10.0.0.1-10.0.0.254'], ['10.0.0.1']],
  [
    {
      type: 'host-local',
      ranges: [
        [{ subnet: '10.0.0.0/24', rangeStart: '10.0.0.10', rangeEnd: '10.0.0.20', gateway: '10.0.0.254' }],
        [{ subnet: 'fd00::/64', RangeEnd: 'fd00::ff' }],
      ],
    },
    ['10.0.0.10-10.0.0.20', 'fd00::1-fd00::ff'],
    ['10.0.0.254', 'fd00::1'],
  ],
  [
    {
      type: 'whereabouts',
      range: '10.0.0.0/24',
      range_start: '10.0.0.8',
      exclude: ['10.0.0.128/26', '10.0.0.9'],
    },
    ['10.0.0.8-10.0.0.8', '10.0.0.10-10.0.0.127', '10.0.0.192-10.0.0.254'],
    [],
  ],
  [
    { type: 'whereabouts', range: '10.0.0.5-10.0.0.50/24', gateway: '10.0.0.1' },
    ['10.0.0.5-10.0.0.50'],
    ['10.0.0.1'],
  ],
  [
    { type: 'whereabouts', ipRanges: [{ range: 'fd00::/120', range_end: 'fd00::7f' }] },
    ['fd00::1-fd00::7f'],
    [],
  ],
  [
    {
      type: 'whereabouts',
      ipRanges: [
        { range: '10.0.0.0/24', range_start: '10.0.1.8', range_end: '10.0.0.50' },
        { range: '10.0.2.0/24', range_start: '10.0.2.50', range_end: '10.0.2.8' },
        { range: '10.0.3.0/24', range_start: '10.0.0.8', range_end: 'fd00::1' },
      ],
      addresses: [{ address: '10.0.4.7/24', gateway: '10.0.4.1' }],
    },
    ['10.0.0.1-10.0.0.50', '10.0.2.50-10.0.2.254', '10.0.3.1-10.0.3.254', '10.0.4.7-10.0.4.7'],
    ['10.0.4.1'],
  ],
  [
    { type: 'static', addresses: [{ address: '10.0.0.7/24', gateway: '10.0.0.1' }] },
    ['10.0.0.7-10.0.0.7'],
    ['10.0.0.1'],
  ],
  [
    {
      type: 'dhcp',
      routes: [
        { dst: '10.1.0.0/16', gw: '10.0.0.2' },
        { dst: '0.0.0.0/0', gw: '10.0.0.3' },
      ],
    },
    [],
    ['10.0.0.3'],
  ],
])('%j, alone or in a list', (ipam, ranges, gateways) => {
  expect(read({ type: 'macvlan', ipam })).toEqual([ranges, gateways]);
  expect(read({ plugins: [{ type: 'macvlan', ipam }, { type: 'tuning' }] })).toEqual([ranges, gateways]);
});

test('a config as people type it', () => {
  const text = '\ufeff{\r\n "IPAM": {"type": "whereabouts", "range": " 10.0.0.5 - 10.0.0.9/24 ",},\r\n}\r\n';
  expect(read(text)).toEqual([['10.0.0.5-10.0.0.9'], []]);
});

test.each(['', '{', '[]', '{"ipam":7}', '{"ipam":{"type":"host-local","subnet":"usePodCidr","ranges":[7]}}'])(
  '%j has nothing',
  (text) => expect(read(text)).toEqual([[], []]),
);

test("a wrong key of Byway's section is blamed on the range beside it", () => {
  const ipam = { range: '10.0.0.0/24', ipRanges: [{ range: 'fd00::/64' }], exlude: [] };
  expect(() => parseIpamConfig(ipam)).toThrow('range "10.0.0.0/24"');
});

test('a range without its holes has the other addresses, in order and in the fewest parts', () => {
  const end = fc.bigInt({ min: 0n, max: 30n });
  const range = fc.record({ family: fc.constant('IPv4'), first: end, last: end });
  const all = Array.from({ length: 31 }, (_, at) => BigInt(at));
  const numbersIn = ({ first, last }) => all.filter((each) => first <= each && each <= last);
  const property = fc.property(range, fc.array(range, { maxLength: 4 }), (whole, holes) => {
    const left = numbersIn(whole).filter((each) => !holes.flatMap(numbersIn).includes(each));
    const parts = without(whole, holes);
    expect(parts.flatMap(numbersIn)).toEqual(left);
    expect(parts).toHaveLength(left.filter((each) => !left.includes(each - 1n)).length);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
