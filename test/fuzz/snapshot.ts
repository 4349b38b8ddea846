/** The snapshot's files for gateways and policies. */
import assert from 'node:assert/strict';
import { DIRECTIONS } from '../../src/model/policy/policy';
import { policyFilter } from '../../src/proxy/policy/filter';
import { gatewayConfigIn, gatewaySnapshotOf } from '../../src/state/gateway-format';
import { ofFile } from './files';
import { ADDRESS, assertInteger, assertPrefix } from './values';

const V4 = '0a010005';
const PREFIX = { address: '0a010000', length: 24 };
const HTTP = { name: 'http', protocol: 'TCP', port: 80 } as const;
const SELECTOR = [{ key: 'app', operator: 'In', values: ['web'] }];
const PORTS = [
  { protocol: 'TCP', first: 80, last: 90 },
  { protocol: 'TCP', name: 'http' },
];
const RULE = {
  index: 0,
  peers: {
    selectors: [{ id: 's', namespaces: 'shop', pods: SELECTOR }],
    blocks: [{ cidr: PREFIX, except: [{ address: V4, length: 32 }] }],
  },
  ports: PORTS,
};
const PORT = { protocol: 'TCP', port: 80, backends: `${V4}0050`, sourceRanges: 0, keepsClient: true };

export const GATEWAY = {
  ...{ uid: 'a', routers: [V4], staticAddresses: [PREFIX], sourcePorts: { first: 1024, last: 2047 } },
  sourceRanges: [[PREFIX]],
  shares: [{ name: 's', bitsPerSecond: 1000, vips: [{ address: V4, ports: [PORT] }] }],
};
export const POLICIES = {
  policies: [
    {
      name: 'p',
      attachments: ['a/b'],
      networks: ['a/b'],
      podSelector: SELECTOR,
      ingress: [RULE],
      egress: [],
    },
  ],
  targets: [
    {
      ...{
        service: 'web',
        network: 'a/b',
        visibility: 'dmz',
        selector: SELECTOR,
        addresses: [V4],
        ports: PORTS,
      },
      gateways: [{ addresses: [V4], mac: '020000000001' }],
    },
  ],
};

function assertPortRange({ first, last }: { first: number; last: number }): void {
  assertInteger(first, 0, 65_535);
  assertInteger(last, first, 65_535);
}

export const SNAPSHOT_TARGETS = {
  'snapshot-gateway': ofFile(
    'snapshot/gateways/g.json',
    (snapshot) => {
      const config = snapshot.gatewayConfigOf({ namespace: 'byway-gateways', name: 'g' })!;
      for (const router of config.routers) assert.match(router, ADDRESS);
      config.staticAddresses.forEach(assertPrefix);
      if (config.sourcePorts) assertPortRange(config.sourcePorts);
      for (const { bitsPerSecond = 0, vips } of config.shares) {
        assertInteger(bitsPerSecond, 0, Number.MAX_SAFE_INTEGER);
        for (const { sourceRanges = [] } of vips.flatMap(({ ports }) => ports))
          sourceRanges.forEach(assertPrefix);
      }
      assert.deepEqual(gatewayConfigIn(gatewaySnapshotOf(config)), config);
    },
    GATEWAY,
  ),

  'snapshot-policies': ofFile(
    'snapshot/policies/shop.json',
    ({ policy }) => {
      const { policies, targets } = policy.policiesIn('shop')!;
      for (const direction of DIRECTIONS) {
        const rules = policies.flatMap((each) => each[direction] ?? []);
        const { allowances, openPorts, peerPorts } = policyFilter(direction, 'a/b', rules, [HTTP]);
        for (const { port } of [...openPorts, ...peerPorts]) assertInteger(port, 0, 65_535);
        for (const { ports = [], ranges } of allowances) {
          ports.forEach(assertPortRange);
          assert(ranges.every(({ first, last }) => first <= last));
        }
      }
      for (const { mac = '020000000001' } of targets.flatMap(({ gateways = [] }) => gateways))
        assert.match(mac, /^[0-9a-f]{12}$/);
    },
    POLICIES,
  ),

  'snapshot-pod': ofFile(
    'snapshot/pods/shop_web.json',
    ({ policy }) => {
      const pod = policy.labelsOf({ namespace: 'shop', name: 'web', uid: 'a' });
      if (!pod) return;
      assert.equal(Reflect.get(pod, 'uid'), 'a', "an earlier pod's labels");
      for (const value of Object.values(pod.labels)) assert.equal(typeof value, 'string');
      for (const { port } of pod.namedPorts) assertInteger(port, 0, 65_535);
    },
    { uid: 'a', labels: { app: 'web' }, namedPorts: [HTTP] },
  ),

  'snapshot-peers': ofFile(
    'snapshot/peers/peers-5.json',
    ({ policy }) => {
      const addresses = policy.peersOf({ network: 'a/b', selector: 's' });
      for (const address of addresses) assert.match(address, ADDRESS);
      for (const endpoint of policy.peersOf({ network: 'a/b', selector: 's', port: HTTP }))
        assert(addresses.has(endpoint.slice(0, -4)), 'a named port admits one whom the selector does not');
    },
    { entries: [{ network: 'a/b', selectors: ['s'], ports: [HTTP], addresses: [V4] }] },
  ),
};
