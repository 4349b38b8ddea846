import fc from 'fast-check';
import { bitsPerSecond, formatBandwidth } from '../../../src/model/api/bandwidth';
import { exposureProblems, readExposure } from '../../../src/model/service/exposure';
import { parseGatewayReports } from '../../../src/model/api/gateway-report';
import { parsePortals } from '../../../src/model/api/portals';

test.each([
  ['500M', 500e6],
  ['2.5G', 2.5e9],
  ['1.1k', 1100],
  ['1Mi', 1048576],
  [20_000_000, 20e6],
  [undefined, 0],
])('a bandwidth of %j is %d bits a second', (text, bits) => expect(bitsPerSecond(text)).toBe(bits));

test('a bandwidth is written exactly, in the largest unit', () => {
  expect([0, 1500e6, 3e9, 1024].map(formatBandwidth)).toEqual(['0', '1500M', '3G', '1024']);
  const roundTrip = fc.property(fc.maxSafeNat(), (bits) => bitsPerSecond(formatBandwidth(bits)) === bits);
  fc.assert(roundTrip, { seed: 1 });
});

test.each([undefined, '', '{', '{}', '[null,7,{}]'])('%j holds no report and no portal', (text) => {
  expect([parseGatewayReports(text), parsePortals(text)]).toEqual([[], []]);
});

test('the parts of a report or a portal that make no sense are left out', () => {
  expect(parseGatewayReports('[{"uid":"u","holder":"yes","peers":["p",1],"answers":{"::1":7}}]')).toEqual([
    { uid: 'u', holder: false, peers: ['p'], answers: { '::1': [] } },
  ]);
  expect(parsePortals('[{"type":"NodePort","network":"a/b","addresses":7,"ports":[{"port":"80"}]}]')).toEqual(
    [{ type: 'NodePort', network: 'a/b', dnsNames: [], addresses: [], ports: [] }],
  );
});

const service = (spec, claim = undefined) => ({
  metadata: { namespace: 'n', annotations: claim === undefined ? {} : { 'byway.dev/claim': claim } },
  spec,
});
const ours = { type: 'LoadBalancer', loadBalancerClass: 'byway.dev/public' };

test("only a class of Byway's is served", () => {
  expect(readExposure(service(ours, ' shop\n')).balancer).toEqual({ className: 'public', claim: 'shop' });
  expect(readExposure(service(ours, '')).balancer).toEqual({ className: 'public' });
  const foreign = service({ ...ours, loadBalancerClass: 'example.com/public' });
  expect([readExposure(foreign), exposureProblems(foreign)]).toEqual([undefined, []]);
});

test.each([
  [service({ type: 'ClusterIP' }, 'shop'), /byway.dev\/claim has no effect/],
  [service({ ...ours, loadBalancerIP: '192.0.2.1' }, 'shop'), /the claim owns the address/],
  [service({ ...ours, loadBalancerIP: '192.0.2.1/24' }), /"192.0.2.1\/24" is no address/],
  [service({ clusterIP: 'None', externalIPs: ['192.0.2.1'] }), /headless/],
])('%j is a problem', (object, cause) => {
  expect(exposureProblems(object)).toMatchObject([{ cause: expect.stringMatching(cause) }]);
});
