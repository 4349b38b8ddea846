import { trimAllocation } from '../../../../src/controller/caches/address-allocations';
import { plan } from '../../../../src/controller/claims/plan';
import { parseAddresses } from '../../../../src/model/net/address';
import { Networks } from '../../../../src/model/api/pod-network';

/** The API server's objects, and a controller that keeps nothing between rounds and may stop anywhere in one. */
export class Cluster {
  serial = 0;
  nowMs = 0;
  claims = new Map();
  balancers = new Map();
  allocations = new Map();
  services = new Map();
  serviceProblems = new Map();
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

  /** Makes or changes the Service with this `namespace/name`. */
  service(key, { ports = 1, externalIPs = [], ...exposure }) {
    const [namespace, name] = key.split('/');
    this.services.set(key, {
      ...(this.services.get(key) ?? this.object(name, {}, { namespace })),
      intent: { served: true, attachment: 'n/net' },
      families: ['IPv4'],
      ports: Array.from({ length: ports }, (_, n) => ({ protocol: 'TCP', port: n + 1, nodePort: n + 1 })),
      exposure: { ...exposure, externalIPs: parseAddresses(externalIPs) },
    });
  }

  /** The shares in which the Service has ports. */
  sharesOf(key) {
    const { uid } = this.services.get(key);
    return this.shares().filter(({ ports }) => ports.some(({ service }) => service.uid === uid));
  }

  reasonsOf(key) {
    return this.serviceProblems.get(key).map(({ reason }) => reason);
  }

  /** The next round's writes. */
  writes() {
    const { allocate, release, provision, balancers, claims, serviceProblems } = plan({
      nowMs: this.nowMs,
      networks: new Networks([], () => ({})),
      isolationProblem: () => undefined,
      namespaces: { get: (name) => ({ uid: name, labels: {} }) },
      attachments: new Map([['n/net', { ipam: { ranges: [], gateways: [] } }]]),
      serviceCIDRs: [],
      pools: this.pools,
      classes: new Map([['c', this.ofClass]]),
      balancers: [...this.balancers.values()],
      claims: new Map(this.claims),
      services: [...this.services.values()],
      allocations: [...this.allocations.values()],
      podAddresses: [],
      answered: new Set(),
    });
    this.serviceProblems = serviceProblems;
    const create = (objects, object) => {
      expect(objects.has(object.name)).toBe(false);
      objects.set(object.name, object);
    };
    return [
      ...allocate.map((draft) => () => create(this.allocations, trimAllocation(draft))),
      ...release.map(
        ({ name }) =>
          () =>
            this.allocations.delete(name),
      ),
      ...provision.map(
        ({ metadata: { name, labels } }) =>
          () =>
            create(this.balancers, this.object(name, { className: 'c' }, { labels })),
      ),
      ...balancers.map(
        ({ balancer, update, reclaimAtMs }) =>
          () =>
            (reclaimAtMs ?? Infinity) <= this.nowMs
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
    return JSON.stringify([this.claims, this.balancers, this.allocations].map((objects) => [...objects]));
  }

  expectSafe() {
    const shares = this.shares();
    expect(new Set(shares.map(({ id }) => id)).size).toBe(shares.length);
    for (const { id, addresses } of shares)
      for (const address of addresses) expect(this.allocations.get(address)?.share).toBe(id);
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
