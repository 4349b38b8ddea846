import { readBalancer } from '../../../src/agent/view/balancer';
import { resolveGateway } from '../../../src/agent/view/gateway-config';
import { listReturnGateways } from '../../../src/agent/view/return-gateways';
import { Annotation, Label, MANAGER, PROXY_NAME } from '../../../src/model/api/names';
import { formatAddress, formatPrefix, parseAddress } from '../../../src/model/net/address';
import { numberKeys } from '../../../src/proxy/gateway/class-numbers';
import { sourcePortsOf } from '../../../src/proxy/gateway/source-addresses';
import { readSlice } from '../../../src/proxy/services/endpoint-slices';
import { readServiceSpec } from '../../../src/proxy/services/resolve';
import { unpackEndpoints } from '../../../src/proxy/services/service';

const reference = { namespace: 'shop', name: 'web', uid: 'u1', port: 80 };

function specOf(spec = {}, annotations = {}) {
  return readServiceSpec({
    metadata: {
      ...reference,
      labels: { [Label.ProxyName]: PROXY_NAME },
      annotations: { [Annotation.ServiceNetwork]: 'data', ...annotations },
    },
    spec: {
      selector: { app: 'web' },
      clusterIPs: ['10.96.0.5'],
      ports: [{ name: 'http', port: 80 }],
      ...spec,
    },
  });
}

const sliceOf = (fields = {}) =>
  readSlice({
    metadata: { namespace: 'shop', labels: { [Label.ServiceName]: 'web', [Label.SliceManagedBy]: MANAGER } },
    addressType: 'IPv4',
    ports: [{ name: 'http', port: 8080 }],
    endpoints: [{ addresses: ['192.0.2.7'], nodeName: 'elsewhere' }],
    ...fields,
  });

function gatewayOf({
  spec = specOf(),
  mac = '02:00:00:00:00:01',
  port = {},
  member = {},
  slices = [sliceOf()],
} = {}) {
  const balancer = readBalancer({
    metadata: { uid: 'ab12' },
    status: {
      network: 'shop/data',
      routerID: 1,
      members: [{ name: 'a', uid: 'a', admitted: true, mac, addresses: ['192.0.2.2'], ...member }],
      shares: [
        {
          id: 'claim',
          addresses: ['192.0.2.130', '2001:db8::130'],
          ports: [{ protocol: 'TCP', port: 30080, service: reference, ...port }],
        },
      ],
    },
  });
  const served = { spec, slices, canReturn: true, keepsClient: true };
  const gateway = resolveGateway(balancer, balancer.members[0], { name: 'here' }, () => served);
  return { ...gateway, ports: gateway.config.shares[0].vips.map(({ ports }) => ports) };
}

describe("a gateway's config", () => {
  test("maps the public port to the Service's backends on any node, in the families that it has", () => {
    const { ports, services } = gatewayOf({ spec: specOf({ internalTrafficPolicy: 'Local' }) });
    expect(ports).toMatchObject([[{ protocol: 'TCP', port: 30080, keepsClient: true }], []]);
    expect(unpackEndpoints(ports[0][0].backends, 'IPv4')).toEqual([
      { address: parseAddress('192.0.2.7'), port: 8080 },
    ]);
    expect([...services.values()]).toEqual([['u1'], []]);
  });

  test("counts a Service as served once its slice of the address's family has come, even an empty one", () => {
    const spec = specOf({ clusterIPs: ['10.96.0.5', 'fd00::5'] });
    const listed = (...slices) => {
      const { services, withoutBackends } = gatewayOf({ spec, slices });
      return [[...services.values()], [...withoutBackends.keys()].map(formatAddress)];
    };
    expect(listed()).toEqual([[[], []], []]);
    expect(listed(sliceOf())).toEqual([[['u1'], []], []]);
    expect(listed(sliceOf(), sliceOf({ addressType: 'IPv6', endpoints: [] }))).toEqual([
      [['u1'], ['u1']],
      ['2001:db8::130'],
    ]);
  });

  test("doesn't wait for a slice of a Service without a selector, as none may ever come", () => {
    const { services } = gatewayOf({ spec: specOf({ selector: undefined }), slices: [] });
    expect([...services.values()]).toEqual([['u1'], []]);
  });

  test('has nothing for a port that the Service no longer has', () => {
    expect(gatewayOf({ port: { protocol: 'UDP' } }).ports).toEqual([[], []]);
  });

  test.each(['', '02:00:00:00:00:01 -j ACCEPT'])(
    "hides the client if the gateway's hardware address is %j",
    (mac) => {
      expect(gatewayOf({ mac }).ports[0][0].keepsClient).toBe(false);
    },
  );
});

describe('the return paths of a namespace', () => {
  const listed = (member, served) =>
    listReturnGateways(gatewayOf({ member }).balancer, () => ({ canReturn: true, ...served }));
  const started = { index: 3, publicKey: 'key' };

  test("lead to the member's next hops once it has a key, and to its own address before", () => {
    expect(listed(started, { keepsClient: true })[0].nextHops.map(formatAddress)).toEqual([
      '242.177.32.19',
      '100::98:2b1:2013',
    ]);
    expect(listed({ index: 3 }, { keepsClient: true })[0]).not.toHaveProperty('nextHops');
  });

  test('depend on the shared addresses under Cluster, unless the class has bgp', () => {
    expect(listed(started, {})[0].sources.map(formatAddress)).toEqual(['192.0.2.130', '2001:db8::130']);
    expect(listed({ ...started, bgp: {} }, {})[0]).not.toHaveProperty('sources');
    expect(listed({ ...started, bgp: {} }, { canReturn: false })).toEqual([]);
  });
});

test.each([1, 2, 3, 7, 9])('%d gateways have source ports that are distinct, and nearly all', (count) => {
  const parts = Array.from({ length: count }, (_, position) => sourcePortsOf(position, count));
  expect(parts.map(({ first }) => first)).toEqual([1024, ...parts.slice(0, -1).map(({ last }) => last + 1)]);
  expect(65535 - parts.at(-1).last).toBeLessThan(count);
  expect(parts.at(-1).last).toBeLessThanOrEqual(65535);
});

test.each([
  [undefined, undefined, undefined],
  [[], ' ', undefined],
  [[' 10.0.0.0/8 '], '192.0.2.0/24', ['10.0.0.0/8']],
  [undefined, '192.0.2.0/24, 2001:db8::/32', ['192.0.2.0/24', '2001:db8::/32']],
  [undefined, 'everyone', []],
])('source ranges %j with the annotation %j are %j', (field, annotation, expected) => {
  const annotations = { 'service.beta.kubernetes.io/load-balancer-source-ranges': annotation };
  expect(specOf({ loadBalancerSourceRanges: field }, annotations).sourceRanges?.map(formatPrefix)).toEqual(
    expected,
  );
});

test('keys get distinct numbers, also when there is only just room', () => {
  const keys = Array.from({ length: 70 }, (_, index) => `key-${index}`);
  expect(new Set(numberKeys(keys, 64).values()).size).toBe(64);
  expect(numberKeys(['a', 'b'], 1000).get('b')).toBe(numberKeys(['b', 'c'], 1000).get('b'));
});
