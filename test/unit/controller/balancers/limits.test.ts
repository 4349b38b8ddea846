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
    expect([cluster.locks.size, cluster.balancers.size]).toEqual([9, 1]);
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
    expect(keys.flatMap((key) => cluster.serviceFaults.get(key))).toMatchObject([
      { reason: 'TooManyExternalIPs', cause: expect.stringMatching(/Namespace a .* 16 .* class c/) },
    ]);

    cluster.services.delete('a/one');
    cluster.settle();
    expect([addressesOf('a/old'), cluster.reasonsOf('a/old')]).toEqual([range(3, 2), []]);
  });
});
