/** What tenants and administrators type. */
import assert from 'node:assert/strict';
import { isIP, SocketAddress } from 'node:net';
import {
  formatAddress,
  formatPrefix,
  isAddress,
  parseAddress,
  parsePrefix,
  prefixContains,
} from '../../src/model/net/address';
import { addressAt } from '../../src/model/net/address-range';
import { isDnsSubdomain } from '../../src/model/net/dns-name';
import { parsePodAddressName, podAddressName } from '../../src/model/api/pod-address';
import { objectInJson } from '../../src/model/typed-json';
import { bitsPerSecond, formatBandwidth } from '../../src/model/api/bandwidth';
import { parseGatewayReports } from '../../src/model/api/gateway-report';
import { parseHostNetworks } from '../../src/model/npwg/host-network';
import { formatRange, givesAddress, parseIpamConfig, sizeOfRange } from '../../src/model/npwg/ipam-config';
import { parseNetworkStatus } from '../../src/model/npwg/network-status';
import { MAX_NETWORKS, parseNetworksAnnotation } from '../../src/model/npwg/networks-annotation';
import { parsePortals } from '../../src/model/api/portals';
import { matches, parseSelector } from '../../src/model/selector';
import { trimInstance } from '../../src/diagnosis/objects/instance';
import { isUsable, MAX_REPORTED_ADDRESSES } from '../../src/diagnosis/objects/pod-links';
import { formatPodReport, parsePodReport } from '../../src/model/api/pod-report';
import { formatReporterRecord, parseReporterRecord } from '../../src/model/api/reporter-records';
import { DIRECTIONS } from '../../src/model/policy/policy';
import { readPolicy } from '../../src/model/policy/read-policy';
import { policyFilter } from '../../src/proxy/policy/filter';
import { isNamespacePolicies } from '../../src/state/policy-format';
import { ofText, unlessRefused } from './target';
import { ATTACHMENT, INTERFACE } from './values';

const PORT = { name: 'http', protocol: 'TCP', port: 80 };
const REQUEST = {
  ...{ name: 'data', namespace: 'shop', interface: 'net9', deviceID: '0000:03:02.1' },
  ...{ ips: ['10.1.0.5/24', 'fd00::5'], 'default-route': ['10.1.0.1'], 'cni-args': { a: 1 } },
  ...{ mac: '02:00:00:00:00:01', 'infiniband-guid': '0200.0000.0000.0001' },
  portMappings: [{ hostPort: 80, containerPort: 8080, protocol: 'UDP', hostIP: '::1' }],
  bandwidth: { ingressRate: 1000, egressBurst: 8 },
};

const IPAM = {
  ...{ type: 'byway', range: '10.1.0.0/24', range_start: '10.1.0.8', range_end: '10.1.0.200' },
  ...{ exclude: ['10.1.0.16/30', '10.1.0.99'], gateway: '10.1.0.10', network_name: 'a.b' },
  ipRanges: [{ range: 'fd00::10-fd00::ff/64', exclude: ['fd00::20/126'], gateway: 'fd00::11' }],
  addresses: [{ address: '10.1.0.50/24', gateway: '10.1.0.51' }],
  routes: [{ dst: '0.0.0.0/0', gw: '10.1.0.12' }],
  dns: { nameservers: ['10.1.0.53'] },
};

const POLICY = {
  podSelector: {
    matchLabels: { app: 'web' },
    matchExpressions: [{ key: 'a', operator: 'NotIn', values: ['b'] }],
  },
  policyTypes: ['Ingress', 'Egress'],
  ingress: [{ from: [{ podSelector: {}, namespaceSelector: {} }], ports: [{ port: 80, endPort: 90 }] }],
  egress: [
    {
      to: [{ ipBlock: { cidr: 'fd00::/8', except: ['fd00::/64'] } }],
      ports: [{ protocol: 'UDP', port: 'dns' }],
    },
  ],
};

const INSTANCE = {
  spec: {
    networks: [
      { name: 'a', multus: { networkName: 'infra/data' } },
      { name: 'b', pod: {} },
    ],
    domain: { devices: { interfaces: [{ name: 'a', state: 'up' }] } },
  },
  status: {
    ...{ phase: 'Running', nodeName: 'n1', activePods: { p: 'n1' }, migrationState: { targetPod: 'q' } },
    conditions: [{ type: 'Ready', status: 'True' }],
    interfaces: [
      { name: 'a', mac: '02:00:00:00:00:01', ipAddresses: ['10.1.0.5', 'fe80::1'], infoSource: 'domain' },
    ],
  },
};

export const MODEL_TARGETS = {
  ipam: ofText([JSON.stringify(IPAM), '{"ipRanges":[{"range":"10.0.0.0/31"},{"range":"::/0"}]}'], (text) => {
    const config = unlessRefused(() => parseIpamConfig(objectInJson(text) ?? {}), Error);
    for (const range of config?.ranges ?? []) {
      const { networkName, subnet, parts, gateway } = range;
      assert(sizeOfRange(range) > 0n);
      assert(
        parts.every(({ first }, at) => at === 0 || parts[at - 1].last < first),
        'parts overlap',
      );
      for (const kept of [gateway, ...config.addresses.map(({ prefix }) => prefix.address)])
        assert(!kept || !givesAddress(range, kept), 'it gives a gateway or a static address');
      const ends = parts.flatMap(({ family, first, last }) =>
        [first, last].map((end) => addressAt(family, end)),
      );
      for (const address of ends) {
        assert(prefixContains(subnet, address));
        const name = podAddressName({ networkName, address });
        assert(isDnsSubdomain(name), `the API server would refuse the name ${name}`);
        assert.deepEqual(parsePodAddressName(name), { networkName, address });
      }
      assert.match(formatRange(range), /^[-\da-f.:]+\/\d+$/);
    }
  }),

  'pod-address-name': ofText(['10.1.0.5', '10.1.0.5.a-b.c', 'fd00--5.blue', '0--1', 'fd00--0'], (text) => {
    const parsed = parsePodAddressName(text);
    if (parsed === undefined) return;
    assert(isAddress(parsed.address));
    assert.equal(podAddressName(parsed), text, 'one address has two names');
  }),

  networks: ofText(['a, shop/b@data,\nc', JSON.stringify([REQUEST, { name: 'shop/b' }])], (text) => {
    const requests = unlessRefused(() => parseNetworksAnnotation(text, 'shop'), Error, SyntaxError) ?? [];
    assert(requests.length <= MAX_NETWORKS);
    assert.equal(new Set(requests.map((request) => request.interface)).size, requests.length);
    for (const request of requests) {
      assert.match(request.attachment, ATTACHMENT);
      assert.match(request.interface, INTERFACE);
      assert.match(request.mac ?? '00', /^[0-9a-f]{2}(:[0-9a-f]{2})*$/);
      assert((request.ips ?? []).every((ip) => isIP(ip.replace(/\/\d+$/, ''))));
      assert((request.defaultRoute ?? []).every(isAddress));
    }
  }),

  'network-status': ofText(
    [
      '[{"name":"cluster","ips":["10.244.1.2"],"default":true},{"name":"shop/data","interface":"net1","ips":["fd00::5/64"]}]',
    ],
    (text) => {
      const status = parseNetworkStatus(text, 'shop', [parseAddress('10.244.1.2')!]);
      for (const { attachment = 'a/b', addresses } of status.kind === 'current' ? status.entries : []) {
        assert.match(attachment, ATTACHMENT);
        assert(addresses.every(isAddress));
      }
    },
  ),

  selector: ofText(['app=web,tier in (a, b),!canary', 'example.com/x != y, z notin (1),k,'], (text) => {
    const parsed = parseSelector(text);
    if (parsed.kind === 'invalid') return assert.match(parsed.problem, /^[ -~]+$/);
    assert(parsed.selector.length > 0, 'it would select every pod');
    for (const { key, values } of parsed.selector) {
      assert.match(key, /^([a-z0-9.-]{1,253}\/)?[\w.-]{1,63}$/);
      for (const value of values) assert.match(value, /^[\w.-]{0,63}$/);
    }
    matches(parsed.selector, { app: 'web' });
  }),

  // The C library's reading is the reference.
  address: ofText(
    ['10.1.0.5', 'fd00::5', '::ffff:10.1.0.5', '1:2:3:4:5:6:7:8', '64:ff9b::1.2.3.4'],
    (text) => {
      const address = parseAddress(text);
      assert.equal(address !== undefined, isIP(text) !== 0 && !text.includes('%'));
      if (address === undefined) return;
      const spelled = (ip: string) =>
        new SocketAddress({ address: isIP(ip) === 4 ? `::ffff:${ip}` : ip, family: 'ipv6' }).address;
      assert.equal(spelled(formatAddress(address)), spelled(text));
    },
  ),

  prefix: ofText(['10.1.0.5/24', 'fd00::5/64', '::ffff:10.1.0.5/120'], (text) => {
    const prefix = parsePrefix(text);
    if (prefix === undefined) return;
    assert(prefixContains(prefix, prefix.address));
    assert.deepEqual(parsePrefix(formatPrefix(prefix)), prefix);
  }),

  bandwidth: ofText(['500M', '1.5Gi', '1000'], (text) => {
    const bits = bitsPerSecond(text);
    assert(Number.isSafeInteger(bits) && bits >= 0, `${bits} bits`);
    assert.equal(bitsPerSecond(formatBandwidth(bits)), bits);
  }),

  portals: ofText(
    [
      JSON.stringify([
        { type: 'ClusterIP', network: 'a/b', dnsNames: ['web'], addresses: ['::1'], ports: [PORT] },
      ]),
    ],
    (text) => {
      for (const { dnsNames, addresses, ports, network } of parsePortals(text)) {
        assert([...dnsNames, ...addresses, network].every((value) => typeof value === 'string'));
        assert(
          ports.every(({ port }) => Number.isInteger(port) && port > 0 && port < 65_536),
          'not a port',
        );
      }
    },
  ),

  'gateway-report': ofText(
    [
      '[{"uid":"a","holder":true,"peers":["b"],"answers":{"::1":["c"]},"withoutBackends":{"::1":["c"]}}]',
      '[{"uid":"a","announcing":true,"sessions":[{"peerAddress":"::1","state":"Down","families":["IPv6"],"bfd":false}]}]',
    ],
    (text) => {
      const reports = parseGatewayReports(text);
      assert.deepEqual(parseGatewayReports(JSON.stringify(reports)), reports);
    },
  ),

  instance: ofText([JSON.stringify(INSTANCE)], (text) => {
    const metadata = { namespace: 'shop', name: 'vm', uid: 'a', resourceVersion: '1' };
    for (const { attachment, addresses, mac } of trimInstance({ ...objectInJson(text), metadata })
      .interfaces) {
      assert.match(attachment, ATTACHMENT);
      assert.match(mac ?? '020000000001', /^[0-9a-f]{12}$/);
      assert(addresses.length <= 2 * MAX_REPORTED_ADDRESSES);
      assert(addresses.every((address) => isAddress(address) && isUsable(address)));
    }
  }),

  policy: ofText([JSON.stringify(POLICY)], (text) => {
    const metadata = { namespace: 'shop', name: 'p', uid: 'a' };
    const read = readPolicy({ metadata, spec: objectInJson(text) });
    assert(read.ingress ?? read.egress);
    assert(isNamespacePolicies({ policies: [{ ...read, networks: [] }], targets: [] }));
    for (const direction of DIRECTIONS) policyFilter(direction, 'net', read[direction] ?? [], []);
  }),

  'reporter-record': ofText(
    [
      '{"addresses":[{"attachment":"a/b","link":"c","address":"fd00::5","givenTo":"d"}],"readyIn":"d","unreadySinceMs":1}',
    ],
    (text) => {
      const record = parseReporterRecord(text);
      assert.deepEqual(parseReporterRecord(formatReporterRecord(record)), record);
    },
  ),

  'pod-report': ofText(
    [
      '{"uid":"a","links":[{"attachment":"a/b","interface":"net1","state":"up","addresses":["fd00::5"],"unstable":["fd00::5"]}]}',
    ],
    (text) => {
      const report = parsePodReport(text, 'a');
      if (report) assert.deepEqual(parsePodReport(formatPodReport('a', report), 'a'), report);
    },
  ),

  'host-network': ofText(['shop/data:eth1, b:eth2'], (text) => {
    for (const { attachment, ifname } of unlessRefused(() => parseHostNetworks(text), Error) ?? []) {
      assert.match(attachment, ATTACHMENT);
      assert.match(ifname, INTERFACE);
    }
  }),
};
