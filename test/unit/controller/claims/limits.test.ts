import { Cluster } from './cluster';

let cluster;
beforeEach(() => {
  cluster = new Cluster();
  cluster.pools[0].spec.cidrs = ['10.0.0.0/16'];
});

describe('external IPs', () => {
  const range = (subnet, length) =>
    Array.from({ length }, (_, n) => `10.0.${subnet + Math.floor(n / 256)}.${n % 256}`);
  const addressesOf = (key) => cluster.sharesOf(key).flatMap(({ addresses }) => addresses);

  test("beyond a Service's eight take no share, and none from those that it has", () => {
    cluster.service('a/greedy', { externalIPs: range(9, 8) });
    cluster.settle();
    expect(cluster.reasonsOf('a/greedy')).toEqual([]);
    cluster.service('a/greedy', { externalIPs: [...range(1, 1016), ...range(9, 8)] });
    cluster.service('b/modest', { externalIPs: range(10, 1) });
    cluster.settle();
    expect(addressesOf('a/greedy')).toEqual(range(9, 8));
    expect(cluster.reasonsOf('a/greedy')).toEqual(['TooManyExternalIPs']);
    expect(addressesOf('b/modest')).toEqual(range(10, 1));
    expect([cluster.allocations.size, cluster.balancers.size]).toEqual([9, 1]);
  });

  test("beyond a namespace's sixteen wait until others go, also those of an older Service", () => {
    cluster.service('a/old', {});
    cluster.service('a/one', { externalIPs: range(1, 8) });
    cluster.service('a/two', { externalIPs: range(2, 8) });
    cluster.settle();
    cluster.service('a/old', { externalIPs: range(3, 2) });
    cluster.service('a/sharer', { externalIPs: range(2, 1) });
    cluster.services.get('a/sharer').ports[0].port = 80;
    cluster.service('b/other', { externalIPs: range(4, 8) });
    cluster.settle();
    const keys = ['a/old', 'a/one', 'a/two', 'a/sharer', 'b/other'];
    expect(keys.map((key) => addressesOf(key).length)).toEqual([0, 8, 8, 1, 8]);
    expect(keys.flatMap((key) => cluster.serviceProblems.get(key))).toMatchObject([
      { reason: 'TooManyExternalIPs', cause: expect.stringMatching(/Namespace a .* 16 .* class c/) },
    ]);

    cluster.services.delete('a/one');
    cluster.settle();
    expect([addressesOf('a/old'), cluster.reasonsOf('a/old')]).toEqual([range(3, 2), []]);
  });
});

describe('ports', () => {
  function expose(name, ports) {
    cluster.claims.set(`a/${name}`, cluster.object(name, { className: 'c' }, { namespace: 'a' }));
    cluster.service(`a/${name}`, { ports, balancer: { className: 'c', claim: name } });
  }
  const placesOf = (...names) => names.map((name) => cluster.sharesOf(`a/${name}`)[0]?.name);

  test('decide where a claim binds, and it waits while no balancer can hold them', () => {
    expose('large', 4000);
    expose('spills', 4090);
    cluster.settle();
    expose('waits', 97);
    expose('fits', 96);
    cluster.settle();
    expect(placesOf('large', 'spills', 'waits', 'fits')).toEqual(['c-1', 'c-2', undefined, 'c-1']);
    expect(cluster.reasonsOf('a/waits')).toEqual(['NoCapacity']);

    cluster.services.delete('a/spills');
    cluster.settle();
    expect(placesOf('waits')).toEqual(['c-2']);
  });

  test('that are all taken keep a claim without a Service away too', () => {
    expose('full', 4096);
    cluster.claims.set('a/early', cluster.object('early', { className: 'c' }, { namespace: 'a' }));
    cluster.settle();
    expect(cluster.claims.get('a/early').status.loadBalancerName).toBe('c-2');
  });

  test('that no balancer could hold provision no other', () => {
    expose('small', 1);
    expose('huge', 4097);
    cluster.settle();
    expect([cluster.reasonsOf('a/huge'), cluster.balancers.size]).toEqual([['TooManyPorts'], 1]);
  });

  test("of one namespace's NodePorts don't keep another's from the last capacity", () => {
    cluster.ofClass.spec.maxLoadBalancers = 1;
    expose('large', 4090);
    cluster.service('a/many', { nodePort: true, ports: 7 });
    cluster.service('b/few', { nodePort: true });
    cluster.services.get('b/few').ports[0].nodePort = 30000;
    cluster.settle();
    expect(['a/many', 'b/few'].map((key) => cluster.reasonsOf(key))).toEqual([['TooManyPorts'], []]);
  });
});
