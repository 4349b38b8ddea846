import { readBalancer } from '../../../src/agent/view/balancer';
import { resolveGateway } from '../../../src/agent/view/gateway-config';
import { Annotation, Label, MANAGER, PROXY_NAME } from '../../../src/model/api/names';
import { formatPrefix, parseAddress } from '../../../src/model/net/address';
import { numberKeys } from '../../../src/proxy/gateway/class-numbers';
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

function gatewayOf({ spec = specOf(), mac = '02:00:00:00:00:01', port = {} } = {}) {
  const balancer = readBalancer({
    status: {
      network: 'shop/data',
      routerID: 1,
      members: [{ name: 'a', uid: 'a', admitted: true, mac }],
      shares: [
        {
          id: 'claim',
          addresses: ['192.0.2.130', '2001:db8::130'],
          ports: [{ protocol: 'TCP', port: 30080, service: reference, ...port }],
        },
      ],
    },
  });
  const slice = readSlice({
    metadata: { namespace: 'shop', labels: { [Label.ServiceName]: 'web', [Label.SliceManagedBy]: MANAGER } },
    addressType: 'IPv4',
    ports: [{ name: 'http', port: 8080 }],
    endpoints: [{ addresses: ['192.0.2.7'], nodeName: 'elsewhere' }],
  });
  const served = { spec, slices: [slice], keepsClient: true };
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
