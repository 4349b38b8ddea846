import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatAddress, isAddress, parseAddress } from '../../../src/model/net/address';
import { parseNetworkStatus } from '../../../src/model/npwg/network-status';

const seeded = { seed: 1, numRuns: 300 };
const parse = (text, ...podIPs) => parseNetworkStatus(text, 'pod-ns', podIPs.map(parseAddress));
const summary = ({ entries }) =>
  entries.map((entry) => [entry.attachment, entry.interface, ...entry.addresses.map(formatAddress)]);

test('reads what Multus wrote for a pod that is on one network twice', () => {
  const text = readFileSync(
    join(__dirname, '../../fixtures/captures/multus/network-status.twice.json'),
    'utf8',
  );
  expect(summary(parse(text, '10.244.1.9', 'fd44:1::9'))).toEqual([
    [undefined, 'eth0', '10.244.1.9', 'fd44:1::9'],
    ['default/v4-100', 'net1', '192.168.70.3'],
    ['default/v4-100', 'data1', '192.168.70.4'],
  ]);
});

test('skips the parts that make no sense, and keeps the rest', () => {
  const list = [
    null,
    7,
    { name: '' },
    { Name: 'bare', IPs: [1, 'junk', ' FD00:0::1/64'], interface: 3 },
    { name: 'a/b', ips: 'x' },
  ];
  expect(summary(parse(`\ufeff${JSON.stringify(list)}\r\n`))).toEqual([
    [undefined, undefined],
    ['pod-ns/bare', undefined, 'fd00::1'],
    ['a/b', undefined],
  ]);
});

test.each([
  [undefined, 'absent'],
  [' ', 'absent'],
  ['[{', 'garbled'],
  ['{}', 'garbled'],
  ['[]', 'current'],
])('%j is %s', (text, kind) => expect(parse(text).kind).toBe(kind));

test.each([
  [['10.0.0.1'], ['10.0.0.2'], 'stale'],
  [['10.0.0.1', 'fd00::1'], ['10.0.0.1', 'fd00::2'], 'stale'],
  [['10.0.0.1', 'fd00::1'], ['10.0.0.1'], 'current'],
  [['10.0.0.1/24'], ['10.0.0.1', 'fd00::1'], 'current'],
  [[], ['10.0.0.1'], 'current'],
  [['10.0.0.1'], [], 'current'],
])('a default entry of %j on a pod at %j is %s', (ips, podIPs, kind) => {
  expect(
    parse(
      JSON.stringify([
        { name: 'a/b', ips: ['192.168.0.1'] },
        { default: true, ips },
      ]),
      ...podIPs,
    ).kind,
  ).toBe(kind);
});

describe("with OVN-Kubernetes' primary user-defined network", () => {
  const text = JSON.stringify([
    { name: 'ovn-kubernetes', interface: 'eth0', ips: ['10.244.0.3'] },
    { name: 'ovn-kubernetes', interface: 'ovn-udn1', ips: ['10.20.2.5'], default: true },
    { name: 'shop/data', interface: 'net1', ips: ['192.168.0.4'] },
  ]);

  test("the pod's address is eth0's, and neither of its entries is an attachment", () => {
    expect(summary(parse(text, '10.244.0.3'))).toEqual([
      [undefined, 'eth0', '10.244.0.3'],
      [undefined, 'ovn-udn1', '10.20.2.5'],
      ['shop/data', 'net1', '192.168.0.4'],
    ]);
  });

  test.each(['10.244.0.4', '192.168.0.4'])('a pod at %s has a stale one', (podIP) => {
    expect(parse(text, podIP).kind).toBe('stale');
  });
});

test('layout, letter case and prefix lengths change nothing', () => {
  const entry = fc.record({
    name: fc.constantFrom('a/b', 'c/d'),
    ips: fc.array(fc.oneof(fc.ipV4(), fc.ipV6())),
  });
  fc.assert(
    fc.property(fc.array(entry), (entries) => {
      const odd = entries.map(({ name, ips }) => ({
        IPS: ips.map((ip) => `${ip.toUpperCase()}/24`),
        Name: name,
        extra: {},
      }));
      const clean = parse(JSON.stringify(entries));
      expect(clean.entries.map((each) => each.addresses.length)).toEqual(
        entries.map((each) => each.ips.length),
      );
      expect(parse(JSON.stringify(odd, null, '\r\n\t'))).toEqual(clean);
    }),
    seeded,
  );
});

test('nothing that a tenant writes throws, or yields a malformed address', () => {
  const value = fc.oneof(fc.jsonValue(), fc.array(fc.oneof(fc.string(), fc.ipV4Extended(), fc.ipV6())));
  const entries = fc.array(
    fc.dictionary(fc.constantFrom('name', 'ips', 'default', 'interface', '__proto__'), value),
  );
  fc.assert(
    fc.property(
      fc.oneof(
        fc.string(),
        fc.json(),
        entries.map((each) => JSON.stringify(each)),
      ),
      (text) => {
        const addresses = parse(text, '10.0.0.1').entries?.flatMap((entry) => entry.addresses) ?? [];
        expect(addresses.filter((address) => !isAddress(address))).toEqual([]);
      },
    ),
    seeded,
  );
});
