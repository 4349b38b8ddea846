import { eventually } from '../../support/eventually';
import { startStage } from '../controller/stage';
import { BYWAY, LOCKS, startSite } from './site';

const EXPOSED = 'byway.dev/Exposed';

let stage, api;
beforeAll(async () => {
  stage = await startStage();
  api = stage.api;
  await stage.startController();
});
afterAll(() => stage?.stop());

const lock = (name, manager, parentRef) =>
  api.request('POST', LOCKS, {
    metadata: { name, labels: { 'ipaddress.kubernetes.io/managed-by': manager } },
    spec: { parentRef },
  });
/** Waits until the site's first balancer has exactly these ports, as `port namespace/service`. */
const expectPorts = (site, ...expected) =>
  eventually(async () => {
    const { shares } = (await api.get(site.balancerPath())).status;
    const ports = shares.flatMap((share) => share.ports);
    expect(ports.map(({ port, service }) => `${port} ${service.namespace}/${service.name}`).sort()).toEqual(
      expected,
    );
  });

describe('claims', () => {
  test.concurrent('of 500M fit six to a balancer of 3G, and the seventh waits for room', async () => {
    const site = await startSite(stage, { ofClass: { bandwidth: '3G', maxLoadBalancers: 1 } });
    await Promise.all([1, 2, 3, 4, 5, 6].map((n) => site.bound(`c${n}`, { bandwidth: '500M' })));
    await site.expect(site.balancerPath(), { allocated: '3G' });
    expect(await site.refused('c7', { bandwidth: '500M' }, 'NoCapacity')).toMatch(
      /maxLoadBalancers is 1.* 500M/,
    );
    await site.expectEvent('c7', 'NoCapacity');
    expect(await site.locks()).toHaveLength(6);

    await site.patch(site.claimPath('c1'), { bandwidth: '1G' });
    await site.expect(site.claimPath('c1'), { phase: 'Bound', Ready: 'False NoCapacity' });
    await site.delete(site.claimPath('c2'));
    await site.expect(site.claimPath('c1'), { Ready: 'True Bound' });
    await site.patch(site.path('LoadBalancerClass', site.name), { maxLoadBalancers: 2 });
    await site.expect(site.claimPath('c7'), { Ready: 'True Bound', loadBalancerName: `${site.name}-2` });
    const statuses = (await site.balancers()).map(({ status }) => [status.allocated, status.routerID]);
    expect(statuses).toEqual([
      ['3G', 255],
      ['500M', 254],
    ]);
  });

  test.concurrent('bind by best fit, by name or by selector', async () => {
    const site = await startSite(stage, { ofClass: { maxLoadBalancers: 0, idleSeconds: 0 } });
    const [small, large] = [`${site.name}-small`, `${site.name}-large`];
    await site.refused('named', { loadBalancerName: large }, 'LoadBalancerNotFound');
    await site.create('LoadBalancer', small, { className: site.name, bandwidth: '1G' });
    await site.create('LoadBalancer', large, { className: site.name }, { tier: 'gold' });
    await site.expect(site.claimPath('named'), { loadBalancerName: large });
    const placed = async (name, spec) => (await site.bound(name, spec)).loadBalancerName;
    expect(await placed('fits', { bandwidth: '600M' })).toBe(small);
    expect(await placed('spills', { bandwidth: '600M' })).toBe(large);
    expect(await placed('picks', { selector: { matchLabels: { tier: 'gold' } } })).toBe(large);
    await expect(site.patch(site.claimPath('fits'), { loadBalancerName: large })).rejects.toThrow(
      /immutable once/,
    );
    await expect(site.patch(site.claimPath('fits'), { className: 'other' })).rejects.toThrow(
      /immutable once/,
    );
  });

  test.concurrent('keep their address while their Service is deleted and made again', async () => {
    const site = await startSite(stage);
    // It leaves the first address free, which a claim that chose anew would take.
    await site.bound('first');
    const { addresses } = await site.bound('c', { bandwidth: '500M' });
    await site.delete(site.claimPath('first'));
    const expectServed = ({ metadata: { uid } }) =>
      site.expect(site.balancerPath(), { shares: [{ addresses, ports: [{ service: { uid } }] }] });
    await expectServed(await site.service('web', { claim: 'c' }));

    await site.delete(site.servicePath('web'));
    await site.expect(site.balancerPath(), { allocated: '500M', shares: [{ addresses, ports: [] }] });
    await site.expectLocks(addresses);
    await expectServed(await site.service('web', { claim: 'c' }));
    await site.expect(site.claimPath('c'), { Ready: 'True Bound', addresses });
  });

  test.concurrent('are shared by Services on different ports, and stay while one names them', async () => {
    const site = await startSite(stage);
    await site.service('web', { claim: 'c' });
    await site.expect(site.servicePath('web'), { [EXPOSED]: 'False ClaimNotFound' });
    const { addresses } = await site.bound('c');
    await site.service('mail', { claim: 'c', port: 25 });
    await expectPorts(site, `25 ${site.name}/mail`, `80 ${site.name}/web`);

    await site.service('a-rival', {
      claim: 'c',
      ports: [
        { name: 'a', port: 80 },
        { name: 'b', port: 81 },
      ],
    });
    expect(await site.expectEvent('a-rival', 'PortConflict')).toMatch(/80\/TCP, which Service web has/);
    await site.expect(site.servicePath('a-rival'), { [EXPOSED]: 'False PortConflict' });
    await site.expect(site.claimPath('c'), { Ready: 'False PortConflict' });
    await expectPorts(site, `25 ${site.name}/mail`, `80 ${site.name}/web`);

    await site.delete(site.claimPath('c'));
    await Promise.all(['web', 'mail'].map((name) => site.delete(site.servicePath(name))));
    await expectPorts(site, `80 ${site.name}/a-rival`, `81 ${site.name}/a-rival`);
    await site.expect(site.claimPath('c'), { Ready: 'True Bound', addresses });
    await site.delete(site.servicePath('a-rival'));
    await site.expectGone(site.claimPath('c'));
    await site.expectLocks([]);
  });

  test.concurrent(
    'hold up the deletion of their balancer, and keep their address if it is forced',
    async () => {
      const site = await startSite(stage, {
        ofClass: { bandwidth: '125Gi', reclaimPolicy: 'Retain', idleSeconds: 0 },
      });
      await site.bound('first');
      const { addresses } = await site.bound('c');
      await site.delete(site.claimPath('first'));
      await site.expectLocks(addresses);
      const { metadata } = await site.delete(site.balancerPath());
      await site.expect(site.balancerPath(), { phase: 'Terminating', shares: [{ addresses }] });
      await api.request('PATCH', site.balancerPath(), { metadata: { finalizers: null } });
      await site.expect(site.balancerPath(), { phase: 'Pending', shares: [{ addresses }] });
      expect((await api.get(site.balancerPath())).metadata.uid).not.toBe(metadata.uid);

      await site.delete(site.claimPath('c'));
      await site.expectLocks([]);
      await site.expect(site.balancerPath(), { idleSince: expect.any(String), reclaimPolicy: 'Retain' });
    },
  );

  test.concurrent('that a quota refuses are reported on their Service', async () => {
    const site = await startSite(stage);
    const hard = { 'count/loadbalancerclaims.byway.dev': '0' };
    await site.tenant.create('resourcequotas', { metadata: { name: 'q' }, spec: { hard } });
    await site.tenant.patch('resourcequotas', 'q/status', { status: { hard, used: hard } });
    await eventually(() =>
      expect(
        site.api.request('POST', `${site.claimPath('')}?dryRun=All`, {
          apiVersion: 'byway.dev/v1alpha1',
          kind: 'LoadBalancerClaim',
          metadata: { name: 'c' },
          spec: { className: 'c' },
        }),
      ).rejects.toThrow(/exceeded quota/),
    );
    await site.service('web');
    await site.expect(site.servicePath('web'), { [EXPOSED]: 'False WriteRefused' });
    await site.tenant.delete('resourcequotas', 'q');
    await expectPorts(site, `80 ${site.name}/web`);
  });

  test.concurrent('serve no Service of another class, network or family', async () => {
    const [site, other] = [await startSite(stage), await startSite(stage)];
    await site.bound('c');
    await site.service('class', { claim: 'c', loadBalancerClass: `byway.dev/${other.name}` });
    await site.service('network', { loadBalancerClass: `byway.dev/${other.name}` });
    await site.service('family', { claim: 'c', ipFamilies: ['IPv6'] });
    await site.expectEvent('class', 'ClassMismatch');
    await site.expectEvent('network', 'NetworkMismatch');
    await site.expectEvent('family', 'FamilyMismatch');
    expect(await other.balancers()).toEqual([]);

    await site.create('PodNetwork', site.name, { attachments: [site.network, other.network] });
    await expectPorts(other, `80 ${site.name}/network`);
    await eventually(async () => {
      const balancers = [...(await site.balancers()), ...(await other.balancers())];
      expect(balancers.map(({ status }) => status.routerID).sort()).toEqual([254, 255]);
    });
  });

  test.concurrent('wait for their class, and outlast it', async () => {
    const site = await startSite(stage, { ofClass: null });
    await site.refused('c', {}, 'ClassNotFound');
    await site.service('web');
    await site.expectEvent('c', 'ClassNotFound');
    await site.expectEvent('web', 'ClassNotFound');
    await site.create('LoadBalancerClass', site.name, { network: site.network });
    await expectPorts(site, `80 ${site.name}/web`);
    await site.delete(site.path('LoadBalancerClass', site.name));
    await site.expect(site.balancerPath(), { Degraded: 'True ClassNotFound', shares: [{}, {}] });
    await Promise.all([site.delete(site.claimPath('c')), site.delete(site.servicePath('web'))]);
    await site.expectGone(site.balancerPath());
  });
});

test.concurrent(
  "one namespace can't take another's address, claim or port, nor use a pool closed to it",
  async () => {
    const site = await startSite(stage, { pool: { hosts: ['0/25'] } });
    const other = await stage.tenant();
    await site.pool('closed', {
      hosts: ['128/25'],
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': site.name } },
    });
    const { addresses } = await site.bound('c', { addresses: [site.v4(5)] });
    await site.service('web', { claim: 'c', externalIPs: [site.v4(6)] });
    await expectPorts(site, `80 ${site.name}/web`, `80 ${site.name}/web`);

    expect(await site.refused('same', { addresses }, 'AddressTaken', other)).not.toContain(site.name);
    expect(await site.refused('closed', { addresses: [site.v4(200)] }, 'AddressNotAllowed', other)).toMatch(
      /closed to/,
    );
    const attempts = {
      'by-claim': [{ claim: 'c', port: 81 }, 'ClaimNotFound'],
      'by-path': [{ claim: `${site.name}/c`, port: 81 }, 'ClaimNotFound'],
      'by-ip': [{ loadBalancerIP: site.v4(5) }, 'AddressTaken'],
      'external-claim': [{ type: 'ClusterIP', port: 81, externalIPs: [site.v4(5)] }, 'AddressTaken'],
      'external-external': [{ type: 'ClusterIP', port: 81, externalIPs: [site.v4(6)] }, 'AddressTaken'],
      'external-closed': [{ type: 'ClusterIP', externalIPs: [site.v4(200)] }, 'AddressNotAllowed'],
      'external-outside': [{ type: 'ClusterIP', externalIPs: ['198.51.100.1'] }, 'AddressNotAllowed'],
    };
    await Promise.all(
      Object.entries(attempts).map(async ([name, [spec, reason]]) => {
        await site.service(name, spec, other);
        await site.expect(site.servicePath(name, other), { [EXPOSED]: `False ${reason}` });
        await site.expectEvent(name, reason, other.name);
      }),
    );
    // Even one who may write a claim's status gains nothing by it.
    const status = { phase: 'Bound', addresses, loadBalancerName: `${site.name}-1` };
    await api.request('PATCH', site.claimPath('same/status', other), { status });
    await site.expect(site.claimPath('same', other), { phase: 'Pending' });
    await expectPorts(site, `80 ${site.name}/web`, `80 ${site.name}/web`);
    await site.expectLocks([site.v4(5), site.v4(6)]);
    await site.bound('open', { addresses: [site.v4(200)] });
  },
);

describe('a pool', () => {
  test.concurrent('that is a /64 has one IPAddress for each address in use, wherever that is', async () => {
    const site = await startSite(stage, { pool: null });
    await site.pool('main', { cidrs: [`${site.v6('')}/64`] });
    const last = `2001:db8:${site.n}:0:ffff:ffff:ffff:ffff`;
    expect(await site.bound('any')).toMatchObject({ addresses: [site.v6(101)] });
    expect(await site.bound('last', { addresses: [last.toUpperCase()] })).toMatchObject({
      addresses: [last],
    });
    await site.expect(site.poolPath(), { used: '2', free: String(2n ** 64n - 3n), Ready: 'True Usable' });
    await site.expectLocks([site.v6(101), last]);
    const { spec } = await api.get(`${LOCKS}/${last}`);
    expect(spec.parentRef).toEqual({
      group: 'byway.dev',
      resource: 'loadbalancerclaims',
      namespace: site.name,
      name: 'last',
    });

    await site.service('web', { ipFamilyPolicy: 'PreferDualStack' });
    await site.expectLocks([site.v6(101), site.v6(102), last]);
    await site.pool('v4');
    await site.expectLocks([site.v4(17), site.v6(101), site.v6(102), last]);
  });

  test.concurrent(
    "that is full makes claims wait, and can't finish deleting while it alone covers one",
    async () => {
      const site = await startSite(stage, { pool: { hosts: ['8/30'] } });
      await lock(site.v4(9), 'example.com', { resource: 'nodes', name: 'n1' });
      expect(await site.bound('a')).toMatchObject({ addresses: [site.v4(10)] });
      await site.refused('b', {}, 'PoolExhausted');
      await site.expectEvent('b', 'PoolExhausted');
      await site.delete(site.poolPath());
      await site.expect(site.claimPath('b'), { Bound: 'False NoAddressPool' });
      await site.expect(site.poolPath(), { used: '1', free: '0', InUse: 'True CoversAddresses' });
      await site.pool('wide');
      await site.expectGone(site.poolPath());
      await site.expectLocks([site.v4(10), site.v4(17)]);
      await api.get(`${LOCKS}/${site.v4(9)}`);
    },
  );

  test.concurrent('has orphans deleted and lost IPAddresses made again', async () => {
    const site = await startSite(stage);
    const { addresses } = await site.bound('c', { addresses: [site.v4(99)] });
    await site.delete(`${LOCKS}/${addresses[0]}`);
    await lock(site.v4(3), 'byway.dev', {
      group: 'byway.dev',
      resource: 'loadbalancerclaims',
      namespace: site.name,
      name: 'gone',
    });
    await site.expectLocks(addresses);
  });

  test.concurrent("isn't Ready while it overlaps the pods' range or a ServiceCIDR", async () => {
    const config = (site, rangeEnd = undefined) => ({
      type: 'macvlan',
      ipam: { type: 'host-local', subnet: site.v4('0/24'), rangeEnd },
    });
    const site = await startSite(stage, { pool: { hosts: ['128/25'] }, config });
    const { why } = await site.expect(site.poolPath(), { Ready: 'False OverlapsPodRange' });
    expect(why).toContain(
      `host-local gives to pods on ${site.network}, from ${site.v4(129)} to ${site.v4(254)}`,
    );
    await site.expect(site.path('LoadBalancerClass', site.name), { Ready: 'False NoAddressPool' });
    await site.refused('c', {}, 'NoAddressPool');
    await site.configure(config(site, site.v4(127)));
    const { addresses } = await site.expect(site.claimPath('c'), { phase: 'Bound' });

    const serviceCIDR = { metadata: { name: site.name }, spec: { cidrs: [site.v4('240/28')] } };
    await api.request('POST', '/apis/networking.k8s.io/v1/servicecidrs', serviceCIDR);
    await site.expect(site.poolPath(), { Ready: 'False OverlapsServiceCIDR' });
    await site.expectEvent(`${site.name}-main`, 'OverlapsServiceCIDR', 'default');
    await site.expectLocks(addresses);
  });
});

describe('the API server refuses', () => {
  const VALID = {
    AddressPool: ['addresspools', { network: 'a/b', cidrs: ['192.0.2.0/24'] }],
    LoadBalancerClass: ['loadbalancerclasses', { network: 'a/b' }],
    LoadBalancer: ['loadbalancers', { className: 'a' }],
    LoadBalancerClaim: ['namespaces/default/loadbalancerclaims', { className: 'a' }],
  };
  const attempt = (kind, spec, name = 'x') =>
    api.request('POST', `${BYWAY}/${VALID[kind][0]}?dryRun=All`, {
      apiVersion: 'byway.dev/v1alpha1',
      kind,
      metadata: { name },
      spec: { ...VALID[kind][1], ...spec },
    });

  test.each([
    ...[
      '192.0.2.0/33',
      '192.0.2.5/24',
      '192.0.2.0',
      '192.0.2.1-192.0.2.9',
      '192.0.02.0/24',
      '::ffff:192.0.2.0/120',
    ].map((cidr) => ['AddressPool', { cidrs: [cidr] }, /such as 192.0.2.128\/26/]),
    ...['0.0.0.0/0', '127.0.0.0/8', 'fe80::/64', '224.0.0.0/24'].map((cidr) => [
      'AddressPool',
      { cidrs: [cidr] },
      /unicast/,
    ]),
    ['AddressPool', { network: 'vlan10' }, /such as infra\/vlan10/],
    ['AddressPool', { allocation: 'auto' }, /Auto.*Manual.*Drain/],
    ['LoadBalancerClass', { bandwidth: '10Gbps' }, /such as 500M/],
    ...['192.0.2.1\n}', '192.0.2.1,192.0.2.2', 'router', '192.0.2.256,::1'].map((router) => [
      'LoadBalancerClass',
      { gateway: { router } },
      /such as 192.0.2.1/,
    ]),
    ['LoadBalancer', { bandwidth: -1 }, /such as 500M/],
    ...['500m', '0.5', '', '1 G', '9999999T'].map((bandwidth) => [
      'LoadBalancerClaim',
      { bandwidth },
      /such as 500M/,
    ]),
    ['LoadBalancerClaim', { className: 'byway.dev/public' }, /without byway.dev/],
    ['LoadBalancerClaim', { addresses: ['192.0.2.1/32'] }, /without a prefix length/],
    ['LoadBalancerClaim', { addresses: ['192.0.2.1', '192.0.2.2'] }, /at most one IPv4/],
    ['LoadBalancerClaim', { addresses: ['192.0.2.1'], ipFamilies: ['IPv6'] }, /in ipFamilies/],
  ])('a %s with %j, and gives the right form', async (kind, spec, message) => {
    await expect(attempt(kind, spec)).rejects.toThrow(message);
  });

  test("a gateway's address without its subnet, which would pass for a shared one", async () => {
    const withAddresses = (...addresses) => attempt('LoadBalancerClass', { gateway: { addresses } });
    for (const address of ['192.0.2.11', '192.0.2.11/32', '2001:db8::11/128'])
      await expect(withAddresses(address)).rejects.toThrow(/such as 192.0.2.11\/24 or 2001:db8::11\/64/);
    const addresses = ['192.0.2.11/31', '2001:db8::11/32', '2001:db8::13/127'];
    expect((await withAddresses(...addresses)).spec.gateway.addresses).toEqual(addresses);
  });

  test('a name too long for a label, and a change to an immutable field', async () => {
    await expect(attempt('LoadBalancerClass', {}, 'x'.repeat(60))).rejects.toThrow(/at most 59/);
    await expect(attempt('LoadBalancer', {}, 'x'.repeat(64))).rejects.toThrow(/at most 63/);
    const site = await startSite(stage);
    await expect(site.patch(site.poolPath(), { cidrs: [site.v4('0/25')] })).rejects.toThrow(
      /add another pool/,
    );
    await expect(site.patch(site.path('LoadBalancerClass', site.name), { network: 'a/b' })).rejects.toThrow(
      /immutable/,
    );
  });

  test.each([0, 3_000_000_000, '20000000', '500M', '2.5G', '1Gi', '64k', '1T'])(
    'no bandwidth of %j',
    async (bandwidth) => {
      expect((await attempt('LoadBalancerClaim', { bandwidth })).spec.bandwidth).toBe(bandwidth);
    },
  );
});
