import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isAllocateReply, isPrepareReply } from '../../../src/agent/socket/replies';
import { parseRequest } from '../../../src/agent/socket/requests';
import { certificateProblems } from '../../../src/cli/explain/ingress/certificates';
import { parseBgpSettings } from '../../../src/gateway/announcers/bgp-settings';
import { replicationMessage } from '../../../src/gateway/replication/messages';
import { decodeEvent } from '../../../src/linux/conntrack-events';
import { MalformedMessage } from '../../../src/linux/netlink/reader';
import { decodeAddress } from '../../../src/linux/rtnetlink/links';
import { decodeRoute, listRawDefaultRoutes } from '../../../src/linux/rtnetlink/routes';
import { decodeClass } from '../../../src/linux/rtnetlink/traffic-control';
import { parseAddress } from '../../../src/model/net/address';
import { bitsPerSecond } from '../../../src/model/api/bandwidth';
import { parsePortals } from '../../../src/model/api/portals';
import { convertResult, reportedLink } from '../../../src/attach/cni-result';
import { readAffinity } from '../../../src/proxy/nftables/affinity-entries';
import { readDrops } from '../../../src/proxy/nftables/policy/drops';
import { isAddressRecord } from '../../../src/state/address-records';
import { isGatewaySnapshot } from '../../../src/state/gateway-format';
import { StateLayout } from '../../../src/state/layout';
import { isNamespacePolicies } from '../../../src/state/policy-format';
import { readAllRecords } from '../../../src/state/records';
import { Snapshot } from '../../../src/state/snapshot';
import { REPLIES, REQUESTS } from '../../fuzz/agent-socket';
import { BGP, ENTRY } from '../../fuzz/gateway';
import { CERTIFICATE, NOW_MS, secretWith } from '../../fuzz/ingress';
import { body } from '../../fuzz/kernel';
import { affinityElement, answering, dropRule, event, TUPLES } from '../../fuzz/kernel-queries';
import { besideMultus } from '../../fuzz/node-configs';
import { GATEWAY, POLICIES } from '../../fuzz/snapshot';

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
  [
    'a cut default route',
    (cut) => listRawDefaultRoutes(answering(cut), ['IPv4']),
    body('02000000fe030001', {}),
  ],
  ['an empty counter of drops', (rule) => readDrops(answering(rule)), dropRule('')],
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

test("a certificate's dates must be readable, and the first must have come", () => {
  const causeOf = (certificate, nowMs) =>
    certificateProblems('s', secretWith(certificate), [], nowMs)[0]?.cause;
  const undated = Buffer.from(CERTIFICATE.toString('latin1').replace('270130', '27x130'), 'latin1');
  expect(causeOf(CERTIFICATE, NOW_MS)).toBeUndefined();
  expect(causeOf(undated, NOW_MS)).toContain("dates can't be read");
  expect(causeOf(CERTIFICATE, 0)).toContain("isn't valid before Dec 31");
});

describe('BGP settings', () => {
  const parse = (changes) => parseBgpSettings(JSON.stringify({ ...BGP, ...changes }));

  test('keep the first of two spellings of one peer', () => {
    const peers = ['fd00::1', 'fd00:0::1'].map((peerAddress, at) => ({ peerAddress, peerASN: at + 1 }));
    expect(parse({ peers }).peers).toEqual([{ peerAddress: parseAddress('fd00::1'), peerASN: 1 }]);
  });

  test("are refused on one line, also for an interval that BIRD can't read", () => {
    expect(() => parse({ bfd: { ...BGP.bfd, intervalMs: 2 ** 32 } })).toThrow(/^--bgp .* at bfd.intervalMs$/);
  });
});

test("a connection has one family, in a gateway's message and in the kernel's", () => {
  const mixed = { ...ENTRY, reply: [parseAddress('fd00::5'), ...ENTRY.reply.slice(1)] };
  expect(replicationMessage.safeParse({ table: [ENTRY] }).success).toBe(true);
  expect(replicationMessage.safeParse({ table: [mixed] }).success).toBe(false);
  expect(decodeEvent(event(TUPLES.IPv6, TUPLES.IPv6))).toBeDefined();
  expect(decodeEvent(event(TUPLES.IPv4, TUPLES.IPv6))).toBeUndefined();
});

test.each([
  ['IPv4', true],
  ['IPv6', false],
])('an IPv4 backend is one for a remembered client of %s: %s', (family, isValid) => {
  const affinity = [{ family, key: '00', backend: '0a0100050050', ms: 1 }];
  expect(replicationMessage.safeParse({ affinity }).success).toBe(isValid);
});

test('a verdict is no backend of a remembered client', () => {
  const backendOf = (data) =>
    [...readAffinity(answering(affinityElement(data)), 'IPv4').values()][0][0].backend;
  expect(backendOf({ 1: '0a01000500500000' })).toBe('0a0100050050');
  expect(backendOf({ 2: { 1: '0a010005' } })).toBe('');
});

test.each([
  ['a NUL in its path', { clusterNetwork: '/net.d/1\0.conflist' }],
  ['too long a name in its path', { clusterNetwork: `/net.d/${'a'.repeat(256)}` }],
  ['too long a path', { clusterNetwork: '/a'.repeat(2100) }],
  ['too long a name for the chain', { auxiliaryCNIChainName: 'a'.repeat(256) }],
])("Multus's config has no auxiliary chain with %s", (_, changes) => {
  const config = {
    type: 'multus-shim',
    clusterNetwork: '/net.d/10-cluster.conflist',
    auxiliaryCNIChainName: 'a',
  };
  const chainOf = (each) => besideMultus(JSON.stringify(each)).multus.auxiliaryDir;
  expect(chainOf(config)).toBe('/net.d/a');
  expect(chainOf({ ...config, ...changes })).toBeUndefined();
});

describe("the agent's socket", () => {
  test.each([...REQUESTS, { op: 'prepare' }, { op: 'program', containerId: 'c1' }])('takes %j', (request) => {
    expect(parseRequest(`${JSON.stringify(request)}\n`)).toEqual(request);
  });

  test.each([
    { op: 'notify', containerId: 'c1', call: { verb: 'DEL', failed: false, durationMs: {} } },
    { op: 'release', key: '../agent' },
    { op: 'other', containerId: 'c1' },
    null,
  ])('refuses %j', (request) => {
    expect(() => parseRequest(JSON.stringify(request))).toThrow('a field is missing or wrong');
  });

  test('gives the plugin only addresses and text', () => {
    expect(REPLIES.map(isAllocateReply)).toEqual([false, false, true, true]);
    expect([{ addresses: [{}] }, { refusal: null, addresses: [] }].some(isAllocateReply)).toBe(false);
    expect([REPLIES[0], { missing: [], networks: 1 }].map(isPrepareReply)).toEqual([true, false]);
  });
});

const ADDRESS_RECORD = {
  uid: 'a',
  ifname: 'net1',
  addresses: [{ networkName: '', address: 'c0000208', prefixLength: 24 }],
};

test.each([
  ['an address record', '"prefixLength":-1', isAddressRecord, ADDRESS_RECORD, '"prefixLength":24'],
  ['an address record', '"prefixLength":33', isAddressRecord, ADDRESS_RECORD, '"prefixLength":24'],
  ["a gateway's file", '"last":{"toString":1}', isGatewaySnapshot, GATEWAY, '"last":2047'],
  ["a gateway's file", '"last":24', isGatewaySnapshot, GATEWAY, '"last":2047'],
  ["a gateway's file", '"bitsPerSecond":1e300', isGatewaySnapshot, GATEWAY, '"bitsPerSecond":1000'],
  ['a file of policies', '"last":0', isNamespacePolicies, POLICIES, '"last":90'],
])('%s with %s is damaged', (_, wrong, isValid, content, right) => {
  expect(isValid(content)).toBe(true);
  expect(isValid(JSON.parse(JSON.stringify(content).replace(right, wrong)))).toBe(false);
});
