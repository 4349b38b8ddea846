import fc from 'fast-check';
import { draftOwnClaim, ownClaimSpec } from '../../../../src/controller/exposure/own-claim-spec';
import { Cluster } from './cluster';

const anyName = fc.constantFrom(...'abcdefgh');
const anySpec = fc.oneof(
  fc.record({ bandwidth: fc.nat(5) }),
  fc.record({ bandwidth: fc.nat(2), addresses: fc.nat(3).map((host) => [`10.0.0.${host}`]) }),
  fc.record({ ipFamilies: fc.subarray(['IPv4', 'IPv6'], { minLength: 1 }) }),
);
const anyEvent = fc.oneof(
  { weight: 3, arbitrary: fc.record({ make: anyName, spec: anySpec }) },
  { weight: 2, arbitrary: fc.record({ change: anyName, spec: anySpec }) },
  { weight: 1, arbitrary: fc.record({ remove: anyName }) },
  { weight: 1, arbitrary: fc.record({ removeBalancer: fc.constantFrom('c-1', 'c-2') }) },
  { weight: 8, arbitrary: fc.record({ lostWrites: fc.array(fc.nat(12), { maxLength: 6 }) }) },
);

function happen(cluster, { make, change, remove, removeBalancer, lostWrites, ...event }) {
  const spec = { className: 'c', ...event.spec };
  if (make) cluster.claims.set(`n/${make}`, cluster.object(make, spec, { namespace: 'n' }));
  Object.assign(cluster.claims.get(`n/${change}`) ?? {}, { spec });
  cluster.claims.delete(`n/${remove}`);
  cluster.balancers.delete(removeBalancer);
  if (lostWrites) cluster.writes().forEach((write, index) => lostWrites.includes(index) || write());
}

test('whichever writes are lost, no address is given twice or leaked and no balancer overcommitted', () => {
  const property = fc.property(fc.array(anyEvent, { minLength: 20, maxLength: 60 }), (events) => {
    const cluster = new Cluster();
    for (const event of events) {
      happen(cluster, event);
      cluster.expectSafe();
    }
    cluster.settle();
    const claims = [...cluster.claims.values()];
    const shown = claims.flatMap(({ status }) => status.addresses ?? []);
    expect([...cluster.allocations.keys()].sort()).toEqual(shown.sort());
    for (const { uid, status } of claims) {
      const share = cluster.shares().find(({ id }) => id === uid);
      const bound = { phase: 'Bound', loadBalancerName: share?.name, addresses: share?.addresses };
      expect(status).toMatchObject(share ? bound : { phase: 'Pending' });
    }

    cluster.claims.clear();
    cluster.settle();
    expect([cluster.allocations.size, cluster.balancers.size]).toEqual([0, 0]);
  });
  fc.assert(property, { seed: 6, numRuns: 50 });
});

test("a Service's own claim reserves no bandwidth, and so binds to a balancer that has none left", () => {
  const cluster = new Cluster();
  happen(cluster, { make: 'all', spec: { bandwidth: 4 } });
  cluster.service('n/web', { balancer: { className: 'c' } });
  const service = cluster.services.get('n/web');
  const { metadata, spec } = draftOwnClaim(
    service,
    ownClaimSpec(service, undefined, () => true),
  );
  happen(cluster, { make: metadata.name, spec });
  cluster.settle();
  expect(cluster.sharesOf('n/web')).toMatchObject([{ name: 'c-1', bandwidth: 0 }]);
  expect(cluster.balancers.get('c-1').status.allocated).toBe('4');
});

test('an idle balancer stays for idleSeconds after its last claim went', () => {
  const cluster = new Cluster();
  cluster.ofClass.spec.idleSeconds = 300;
  const balancersAt = (seconds, event = {}) => {
    cluster.nowMs = seconds * 1000;
    happen(cluster, event);
    cluster.settle();
    return [...cluster.balancers.values()].map(({ uid }) => uid);
  };
  const provisioned = balancersAt(0, { make: 'a' });
  expect(provisioned).toHaveLength(1);
  expect(balancersAt(1000, { remove: 'a' })).toEqual(provisioned);
  expect(balancersAt(1299, { make: 'b' })).toEqual(provisioned);
  expect(balancersAt(1400, { remove: 'b' })).toEqual(provisioned);
  expect(balancersAt(1699)).toEqual(provisioned);
  expect(balancersAt(1700)).toEqual([]);
});
