import fc from 'fast-check';
import { trimLock } from '../../../../src/controller/addresses/locks';
import { plan } from '../../../../src/controller/balancers/plan';
import { Networks } from '../../../../src/model/pod-network';

/** The API server's objects, and a controller that keeps nothing between rounds and may stop anywhere in one. */
class Cluster {
  serial = 0;
  claims = new Map();
  balancers = new Map();
  locks = new Map();
  pools = [
    this.object('pool', { network: 'n/net', cidrs: ['10.0.0.0/29', 'fd00::/126'], allocation: 'Auto' }),
  ];
  ofClass = this.object('c', {
    network: 'n/net',
    bandwidth: 4,
    maxLoadBalancers: 2,
    reclaimPolicy: 'Delete',
    idleSeconds: 0,
    gateway: {},
  });

  object(name, spec, more = {}) {
    const uid = String(1000 + ++this.serial);
    return { name, uid, createdAt: uid, labels: {}, spec, status: {}, ...more };
  }

  /** The next round's writes. */
  writes() {
    const { lock, release, provision, balancers, claims } = plan({
      nowMs: 0,
      networks: new Networks([], () => ({})),
      namespaces: new Map(),
      attachments: new Map([['n/net', { ipam: { ranges: [], gateways: [] } }]]),
      serviceCIDRs: [],
      pools: this.pools,
      classes: new Map([['c', this.ofClass]]),
      balancers: [...this.balancers.values()],
      claims: new Map(this.claims),
      services: [],
      locks: [...this.locks.values()],
      answered: new Set(),
    });
    const create = (objects, object) => {
      expect(objects.has(object.name)).toBe(false);
      objects.set(object.name, object);
    };
    return [
      ...lock.map((draft) => () => create(this.locks, trimLock(draft))),
      ...release.map(
        ({ name }) =>
          () =>
            this.locks.delete(name),
      ),
      ...provision.map(
        ({ metadata: { name, labels } }) =>
          () =>
            create(this.balancers, this.object(name, { className: 'c' }, { labels })),
      ),
      ...balancers.map(
        ({ balancer, update, reclaimAtMs }) =>
          () =>
            reclaimAtMs === 0
              ? this.balancers.delete(balancer.name)
              : Object.assign(balancer.status, update.status),
      ),
      ...claims.map(
        ({ object, update }) =>
          () =>
            Object.assign(object.status, update.status),
      ),
    ];
  }

  shares() {
    return [...this.balancers.values()].flatMap(({ name, status }) =>
      (status.shares ?? []).map((share) => ({ ...share, name })),
    );
  }

  snapshot() {
    return JSON.stringify([this.claims, this.balancers, this.locks].map((objects) => [...objects]));
  }

  expectSafe() {
    const shares = this.shares();
    expect(new Set(shares.map(({ id }) => id)).size).toBe(shares.length);
    for (const { id, addresses } of shares)
      for (const address of addresses) expect(this.locks.get(address)?.share).toBe(id);
    expect(this.balancers.size).toBeLessThanOrEqual(2);
    for (const { status } of this.balancers.values())
      expect(Number(status.allocated ?? 0)).toBeLessThanOrEqual(4);
  }

  settle() {
    for (let round = 0, before; before !== this.snapshot(); round++) {
      expect(round).toBeLessThan(40);
      before = this.snapshot();
      for (const write of this.writes()) write();
      this.expectSafe();
    }
  }
}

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
    expect([...cluster.locks.keys()].sort()).toEqual(shown.sort());
    for (const { uid, status } of claims) {
      const share = cluster.shares().find(({ id }) => id === uid);
      const bound = { phase: 'Bound', loadBalancerName: share?.name, addresses: share?.addresses };
      expect(status).toMatchObject(share ? bound : { phase: 'Pending' });
    }

    cluster.claims.clear();
    cluster.settle();
    expect([cluster.locks.size, cluster.balancers.size]).toEqual([0, 0]);
  });
  fc.assert(property, { seed: 6, numRuns: 50 });
});
