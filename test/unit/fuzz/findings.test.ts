import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MalformedMessage } from '../../../src/linux/netlink/reader';
import { decodeAddress } from '../../../src/linux/rtnetlink/links';
import { decodeRoute } from '../../../src/linux/rtnetlink/routes';
import { decodeClass } from '../../../src/linux/rtnetlink/traffic-control';
import { parseAddress } from '../../../src/model/net/address';
import { bitsPerSecond } from '../../../src/model/api/bandwidth';
import { parsePortals } from '../../../src/model/api/portals';
import { convertResult, reportedLink } from '../../../src/attach/cni-result';
import { StateLayout } from '../../../src/state/layout';
import { readAllRecords } from '../../../src/state/records';
import { Snapshot } from '../../../src/state/snapshot';
import { body } from '../../fuzz/kernel';

test.each([
  ['::ffff:10.1.00.55', undefined],
  ['::ffff:0xa.1.0.5', undefined],
  ['00001::', undefined],
  ['::1.2.3.4', '00000000000000000000000001020304'],
  ['::ffff:1.2.3.4', '01020304'],
  ['1:2:3:4:5:6:0.7.0.8', '00010002000300040005000600070008'],
])('the address %s is read as Go reads it', (text, address) => expect(parseAddress(text)).toBe(address));

test('a bandwidth too large to count exactly is the largest that can be', () => {
  expect(bitsPerSecond('5'.repeat(400))).toBe(Number.MAX_SAFE_INTEGER);
});

test("a portal's impossible ports are left out", () => {
  const ports = [-1, 0, 0.5, 65536, 80].map((port) => ({ protocol: 'TCP', port }));
  const [portal] = parsePortals(JSON.stringify([{ type: 'ClusterIP', network: 'a/b', ports }]));
  expect(portal.ports).toEqual([{ protocol: 'TCP', port: 80 }]);
});

test("a result's addresses count only as strings, and its MTU only as a whole number", () => {
  const odd = [{ toString: 1 }, ['0.0.0.0/0']];
  const result = {
    interfaces: [{ name: 'net1', mtu: 0.5 }],
    ips: odd.map((address) => ({ address })),
    routes: odd.map((dst) => ({ dst, gw: '10.1.0.1' })),
  };
  const nothing = { addresses: [], gateways: [], defaultGateways: [], dns: {} };
  expect(reportedLink(result, 'net1')).toEqual(nothing);
  expect(reportedLink(convertResult(result, '0.4.0'), 'net1')).toEqual(nothing);
});

test.each([
  ['an IPv4 address with a /45', decodeAddress, body('022d000001000000', { 1: '0a010005' })],
  ['an IPv4 route to a /128', decodeRoute, body('02800000fe02000100000000', { 4: '01000000' })],
  [
    'an IPv6 route by an IPv4 gateway',
    decodeRoute,
    body('0a000000fe02000100000000', { 4: '01000000', 5: '0a010001' }),
  ],
  ['a class with half a rate', decodeClass, body('00'.repeat(20), { 1: '68746200', 2: { 6: '01000000' } })],
])('%s is malformed', (_, decode, message) => expect(() => decode(message)).toThrow(MalformedMessage));

describe('an impossible time in the state directory', () => {
  let layout;
  beforeEach(() => {
    layout = new StateLayout(mkdtempSync(join(tmpdir(), 'byway-findings-')));
    cpSync(join(__dirname, '../../fixtures/state-v1'), layout.root, { recursive: true });
  });
  afterEach(() => rmSync(layout.root, { recursive: true }));

  function edit(file, pattern, replacement) {
    const path = join(layout.root, file);
    const text = readFileSync(path, 'utf8');
    expect(text).toMatch(pattern);
    writeFileSync(path, text.replace(pattern, replacement));
    return path;
  }

  test("makes a record damaged, where 1 s doesn't", () => {
    const withTimeout = (seconds) =>
      edit('records/605a6f0a33ea/eth0.json', /"timeoutSeconds": ?\d+/, `"timeoutSeconds":${seconds}`);
    withTimeout(1);
    expect(readAllRecords(layout)).toMatchObject({
      records: [{ delegates: { timeoutSeconds: 1 } }, { origin: 'observed' }],
      unusable: [],
    });
    const path = withTimeout(0);
    expect(readAllRecords(layout)).toMatchObject({
      records: [{ origin: 'observed' }],
      unusable: [{ kind: 'damaged', path }],
    });
  });

  test("makes a network's file damaged, where 1 s doesn't", () => {
    const file = 'snapshot/networks/shop_data.json';
    const services = () => new Snapshot(layout).servicesOn('shop/data');
    edit(file, /"port":/, '"affinitySeconds":1,"port":');
    expect(services()[0].vips[0].ports[0].affinitySeconds).toBe(1);
    const path = edit(file, /"affinitySeconds":1,/, '"affinitySeconds":-1,');
    expect(services).toThrow(expect.objectContaining({ kind: 'damaged', path }));
  });
});
