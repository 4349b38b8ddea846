import { eventually } from '../../support/eventually';
import { startEnv } from '../controller/env';
import { BYWAY, IP_ADDRESSES, createFixture } from './fixture';

const EXPOSED = 'byway.dev/Exposed';

let env, api;
beforeAll(async () => {
  env = await startEnv();
  api = env.api;
  await env.startController();
});
afterAll(() => env?.stop());

const allocate = (name, manager, parentRef) =>
  api.request('POST', IP_ADDRESSES, {
    metadata: { name, labels: { 'ipaddress.kubernetes.io/managed-by': manager } },
    spec: { parentRef },
  });
/** Waits until the fixture's first balancer has exactly these ports, as `port namespace/service`. */
const expectPorts = (fixture, ...expected) =>
  eventually(async () => {
    const { shares } = (await api.get(fixture.balancerPath())).status;
    const ports = shares.flatMap((share) => share.ports);
    expect(ports.map(({ port, service }) => `${port} ${service.namespace}/${service.name}`).sort()).toEqual(
      expected,
    );
  });

describe('claims', () => {
  test.concurrent('of 500M fit six to a balancer of 3G, and the seventh waits for room', async () => {
    const fixture = await createFixture(env, { ofClass: { bandwidth: '3G', maxLoadBalancers: 1 } });
    await Promise.all([1, 2, 3, 4, 5, 6].map((n) => fixture.bound(`c${n}`, { bandwidth: '500M' })));
    await fixture.expect(fixture.balancerPath(), { allocated: '3G' });
    expect(await fixture.refused('c7', { bandwidth: '500M' }, 'NoCapacity')).toMatch(
      /maxLoadBalancers is 1.* 500M/,
    );
    await fixture.expectEvent('c7', 'NoCapacity');
    expect(await fixture.allocations()).toHaveLength(6);

    await fixture.patch(fixture.claimPath('c1'), { bandwidth: '1G' });
    await fixture.expect(fixture.claimPath('c1'), { phase: 'Bound', Ready: 'False NoCapacity' });
    await fixture.delete(fixture.claimPath('c2'));
    await fixture.expect(fixture.claimPath('c1'), { Ready: 'True Bound' });
    await fixture.patch(fixture.path('LoadBalancerClass', fixture.name), { maxLoadBalancers: 2 });
    await fixture.expect(fixture.claimPath('c7'), {
      Ready: 'True Bound',
      loadBalancerName: `${fixture.name}-2`,
    });
    const statuses = (await fixture.balancers()).map(({ status }) => [status.allocated, status.routerID]);
    expect(statuses).toEqual([
      ['3G', 255],
      ['500M', 254],
    ]);
  });

  test.concurrent('bind by best fit, by name or by selector', async () => {
    const fixture = await createFixture(env, { ofClass: { maxLoadBalancers: 0, idleSeconds: 0 } });
    const [small, large] = [`${fixture.name}-small`, `${fixture.name}-large`];
    await fixture.refused('named', { loadBalancerName: large }, 'LoadBalancerNotFound');
    await fixture.create('LoadBalancer', small, { className: fixture.name, bandwidth: '1G' });
    await fixture.create('LoadBalancer', large, { className: fixture.name }, { tier: 'gold' });
    await fixture.expect(fixture.claimPath('named'), { loadBalancerName: large });
    const placed = async (name, spec) => (await fixture.bound(name, spec)).loadBalancerName;
    expect(await placed('fits', { bandwidth: '600M' })).toBe(small);
    expect(await placed('spills', { bandwidth: '600M' })).toBe(large);
    expect(await placed('picks', { selector: { matchLabels: { tier: 'gold' } } })).toBe(large);
    await expect(fixture.patch(fixture.claimPath('fits'), { loadBalancerName: large })).rejects.toThrow(
      /immutable once/,
    );
    await expect(fixture.patch(fixture.claimPath('fits'), { className: 'other' })).rejects.toThrow(
      /immutable once/,
    );
  });

  test.concurrent('keep their address while their Service is deleted and made again', async () => {
    const fixture = await createFixture(env);
    // It leaves the first address free, which a claim that chose anew would take.
    await fixture.bound('first');
    const { addresses } = await fixture.bound('c', { bandwidth: '500M' });
    await fixture.delete(fixture.claimPath('first'));
    const expectServed = ({ metadata: { uid } }) =>
      fixture.expect(fixture.balancerPath(), { shares: [{ addresses, ports: [{ service: { uid } }] }] });
    await expectServed(await fixture.service('web', { claim: 'c' }));

    await fixture.delete(fixture.servicePath('web'));
    await fixture.expect(fixture.balancerPath(), { allocated: '500M', shares: [{ addresses, ports: [] }] });
    await fixture.expectAllocations(addresses);
    await expectServed(await fixture.service('web', { claim: 'c' }));
    await fixture.expect(fixture.claimPath('c'), { Ready: 'True Bound', addresses });
  });

  test.concurrent('are shared by Services on different ports, and stay while one names them', async () => {
    const fixture = await createFixture(env);
    await fixture.service('web', { claim: 'c' });
    await fixture.expect(fixture.servicePath('web'), { [EXPOSED]: 'False ClaimNotFound' });
    const { addresses } = await fixture.bound('c');
    await fixture.service('mail', { claim: 'c', port: 25 });
    await expectPorts(fixture, `25 ${fixture.name}/mail`, `80 ${fixture.name}/web`);

    await fixture.service('a-rival', {
      claim: 'c',
      ports: [
        { name: 'a', port: 80 },
        { name: 'b', port: 81 },
      ],
    });
    expect(await fixture.expectEvent('a-rival', 'PortConflict')).toMatch(/80\/TCP, which Service web has/);
    await fixture.expect(fixture.servicePath('a-rival'), { [EXPOSED]: 'False PortConflict' });
    await fixture.expect(fixture.claimPath('c'), { Ready: 'False PortConflict' });
    await expectPorts(fixture, `25 ${fixture.name}/mail`, `80 ${fixture.name}/web`);

    await fixture.delete(fixture.claimPath('c'));
    await Promise.all(['web', 'mail'].map((name) => fixture.delete(fixture.servicePath(name))));
    await expectPorts(fixture, `80 ${fixture.name}/a-rival`, `81 ${fixture.name}/a-rival`);
    await fixture.expect(fixture.claimPath('c'), { Ready: 'True Bound', addresses });
    await fixture.delete(fixture.servicePath('a-rival'));
    await fixture.expectGone(fixture.claimPath('c'));
    await fixture.expectAllocations([]);
  });

  test.concurrent(
    'hold up the deletion of their balancer, and keep their address if it is forced',
    async () => {
      const fixture = await createFixture(env, {
        ofClass: { bandwidth: '125Gi', reclaimPolicy: 'Retain', idleSeconds: 0 },
      });
      await fixture.bound('first');
      const { addresses } = await fixture.bound('c');
      await fixture.delete(fixture.claimPath('first'));
      await fixture.expectAllocations(addresses);
      const { metadata } = await fixture.delete(fixture.balancerPath());
      await fixture.expect(fixture.balancerPath(), { phase: 'Terminating', shares: [{ addresses }] });
      await api.request('PATCH', fixture.balancerPath(), { metadata: { finalizers: null } });
      await fixture.expect(fixture.balancerPath(), { phase: 'Pending', shares: [{ addresses }] });
      expect((await api.get(fixture.balancerPath())).metadata.uid).not.toBe(metadata.uid);

      await fixture.delete(fixture.claimPath('c'));
      await fixture.expectAllocations([]);
      await fixture.expect(fixture.balancerPath(), {
        idleSince: expect.any(String),
        reclaimPolicy: 'Retain',
      });
    },
  );

  test.concurrent('that a quota refuses are reported on their Service', async () => {
    const fixture = await createFixture(env);
    const hard = { 'count/loadbalancerclaims.byway.dev': '0' };
    await fixture.tenant.create('resourcequotas', { metadata: { name: 'q' }, spec: { hard } });
    await fixture.tenant.patch('resourcequotas', 'q/status', { status: { hard, used: hard } });
    await eventually(() =>
      expect(
        fixture.api.request('POST', `${fixture.claimPath('')}?dryRun=All`, {
          apiVersion: 'byway.dev/v1alpha1',
          kind: 'LoadBalancerClaim',
          metadata: { name: 'c' },
          spec: { className: 'c' },
        }),
      ).rejects.toThrow(/exceeded quota/),
    );
    await fixture.service('web');
    await fixture.expect(fixture.servicePath('web'), { [EXPOSED]: 'False WriteRefused' });
    await fixture.tenant.delete('resourcequotas', 'q');
    await expectPorts(fixture, `80 ${fixture.name}/web`);
  });

  test.concurrent('serve no Service of another class, network or family', async () => {
    const [fixture, other] = [await createFixture(env), await createFixture(env)];
    await fixture.bound('c');
    await fixture.service('class', { claim: 'c', loadBalancerClass: `byway.dev/${other.name}` });
    await fixture.service('network', { loadBalancerClass: `byway.dev/${other.name}` });
    await fixture.service('family', { claim: 'c', ipFamilies: ['IPv6'] });
    await fixture.expectEvent('class', 'ClassMismatch');
    await fixture.expectEvent('network', 'NetworkMismatch');
    await fixture.expectEvent('family', 'FamilyMismatch');
    expect(await other.balancers()).toEqual([]);

    await fixture.create('PodNetwork', fixture.name, { attachments: [fixture.network, other.network] });
    await expectPorts(other, `80 ${fixture.name}/network`);
    await eventually(async () => {
      const balancers = [...(await fixture.balancers()), ...(await other.balancers())];
      expect(balancers.map(({ status }) => status.routerID).sort()).toEqual([254, 255]);
    });
  });

  test.concurrent('wait for their class, and outlast it', async () => {
    const fixture = await createFixture(env, { ofClass: null });
    await fixture.refused('c', {}, 'ClassNotFound');
    await fixture.service('web');
    await fixture.expectEvent('c', 'ClassNotFound');
    await fixture.expectEvent('web', 'ClassNotFound');
    await fixture.create('LoadBalancerClass', fixture.name, { network: fixture.network });
    await expectPorts(fixture, `80 ${fixture.name}/web`);
    await fixture.delete(fixture.path('LoadBalancerClass', fixture.name));
    await fixture.expect(fixture.balancerPath(), { Degraded: 'True ClassNotFound', shares: [{}, {}] });
    await Promise.all([fixture.delete(fixture.claimPath('c')), fixture.delete(fixture.servicePath('web'))]);
    await fixture.expectGone(fixture.balancerPath());
  });
});

test.concurrent(
  "one namespace can't take another's address, claim or port, nor use a pool closed to it",
  async () => {
    const fixture = await createFixture(env, { pool: { hosts: ['0/25'] } });
    const other = await env.tenant();
    await fixture.pool('closed', {
      hosts: ['128/25'],
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': fixture.name } },
    });
    const { addresses } = await fixture.bound('c', { addresses: [fixture.v4(5)] });
    await fixture.service('web', { claim: 'c', externalIPs: [fixture.v4(6)] });
    await expectPorts(fixture, `80 ${fixture.name}/web`, `80 ${fixture.name}/web`);

    expect(await fixture.refused('same', { addresses }, 'AddressTaken', other)).not.toContain(fixture.name);
    expect(
      await fixture.refused('closed', { addresses: [fixture.v4(200)] }, 'AddressNotAllowed', other),
    ).toMatch(/closed to/);
    const attempts = {
      'by-claim': [{ claim: 'c', port: 81 }, 'ClaimNotFound'],
      'by-path': [{ claim: `${fixture.name}/c`, port: 81 }, 'ClaimNotFound'],
      'by-ip': [{ loadBalancerIP: fixture.v4(5) }, 'AddressTaken'],
      'external-claim': [{ type: 'ClusterIP', port: 81, externalIPs: [fixture.v4(5)] }, 'AddressTaken'],
      'external-external': [{ type: 'ClusterIP', port: 81, externalIPs: [fixture.v4(6)] }, 'AddressTaken'],
      'external-closed': [{ type: 'ClusterIP', externalIPs: [fixture.v4(200)] }, 'AddressNotAllowed'],
      'external-outside': [{ type: 'ClusterIP', externalIPs: ['198.51.100.1'] }, 'AddressNotAllowed'],
    };
    await Promise.all(
      Object.entries(attempts).map(async ([name, [spec, reason]]) => {
        await fixture.service(name, spec, other);
        await fixture.expect(fixture.servicePath(name, other), { [EXPOSED]: `False ${reason}` });
        await fixture.expectEvent(name, reason, other.name);
      }),
    );
    // Even one who may write a claim's status gains nothing by it.
    const status = { phase: 'Bound', addresses, loadBalancerName: `${fixture.name}-1` };
    await api.request('PATCH', fixture.claimPath('same/status', other), { status });
    await fixture.expect(fixture.claimPath('same', other), { phase: 'Pending' });
    await expectPorts(fixture, `80 ${fixture.name}/web`, `80 ${fixture.name}/web`);
    await fixture.expectAllocations([fixture.v4(5), fixture.v4(6)]);
    await fixture.bound('open', { addresses: [fixture.v4(200)] });
  },
);

describe('a pool', () => {
  test.concurrent('that is a /64 has one IPAddress for each address in use, wherever that is', async () => {
    const fixture = await createFixture(env, { pool: null });
    await fixture.pool('main', { cidrs: [`${fixture.v6('')}/64`] });
    const last = `2001:db8:${fixture.n}:0:ffff:ffff:ffff:ffff`;
    expect(await fixture.bound('any')).toMatchObject({ addresses: [fixture.v6(101)] });
    expect(await fixture.bound('last', { addresses: [last.toUpperCase()] })).toMatchObject({
      addresses: [last],
    });
    await fixture.expect(fixture.poolPath(), {
      used: '2',
      free: String(2n ** 64n - 3n),
      Ready: 'True Usable',
    });
    await fixture.expectAllocations([fixture.v6(101), last]);
    const { spec } = await api.get(`${IP_ADDRESSES}/${last}`);
    expect(spec.parentRef).toEqual({
      group: 'byway.dev',
      resource: 'loadbalancerclaims',
      namespace: fixture.name,
      name: 'last',
    });

    await fixture.service('web', { ipFamilyPolicy: 'PreferDualStack' });
    await fixture.expectAllocations([fixture.v6(101), fixture.v6(102), last]);
    await fixture.pool('v4');
    await fixture.expectAllocations([fixture.v4(17), fixture.v6(101), fixture.v6(102), last]);
  });

  test.concurrent(
    "that is full makes claims wait, and can't finish deleting while it alone covers one",
    async () => {
      const fixture = await createFixture(env, { pool: { hosts: ['8/30'] } });
      await allocate(fixture.v4(9), 'example.com', { resource: 'nodes', name: 'n1' });
      expect(await fixture.bound('a')).toMatchObject({ addresses: [fixture.v4(10)] });
      await fixture.refused('b', {}, 'PoolExhausted');
      await fixture.expectEvent('b', 'PoolExhausted');
      await fixture.delete(fixture.poolPath());
      await fixture.expect(fixture.claimPath('b'), { Bound: 'False NoAddressPool' });
      await fixture.expect(fixture.poolPath(), { used: '1', free: '0', InUse: 'True CoversAddresses' });
      await fixture.pool('wide');
      await fixture.expectGone(fixture.poolPath());
      await fixture.expectAllocations([fixture.v4(10), fixture.v4(17)]);
      await api.get(`${IP_ADDRESSES}/${fixture.v4(9)}`);
    },
  );

  test.concurrent('has orphans deleted and lost IPAddresses made again', async () => {
    const fixture = await createFixture(env);
    const { addresses } = await fixture.bound('c', { addresses: [fixture.v4(99)] });
    await fixture.delete(`${IP_ADDRESSES}/${addresses[0]}`);
    await allocate(fixture.v4(3), 'byway.dev', {
      group: 'byway.dev',
      resource: 'loadbalancerclaims',
      namespace: fixture.name,
      name: 'gone',
    });
    await fixture.expectAllocations(addresses);
  });

  test.concurrent("isn't Ready while it overlaps the pods' range or a ServiceCIDR", async () => {
    const config = (fixture, rangeEnd = undefined) => ({
      type: 'macvlan',
      ipam: { type: 'host-local', subnet: fixture.v4('0/24'), rangeEnd },
    });
    const fixture = await createFixture(env, { pool: { hosts: ['128/25'] }, config });
    const { why } = await fixture.expect(fixture.poolPath(), { Ready: 'False OverlapsPodRange' });
    expect(why).toContain(
      `host-local gives to pods on ${fixture.network}, from ${fixture.v4(129)} to ${fixture.v4(254)}`,
    );
    await fixture.expect(fixture.path('LoadBalancerClass', fixture.name), { Ready: 'False NoAddressPool' });
    await fixture.refused('c', {}, 'NoAddressPool');
    await fixture.configure(config(fixture, fixture.v4(127)));
    const { addresses } = await fixture.expect(fixture.claimPath('c'), { phase: 'Bound' });

    const serviceCIDR = { metadata: { name: fixture.name }, spec: { cidrs: [fixture.v4('240/28')] } };
    await api.request('POST', '/apis/networking.k8s.io/v1/servicecidrs', serviceCIDR);
    await fixture.expect(fixture.poolPath(), { Ready: 'False OverlapsServiceCIDR' });
    await fixture.expectEvent(`${fixture.name}-main`, 'OverlapsServiceCIDR', 'default');
    await fixture.expectAllocations(addresses);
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
    ...[
      [{ peerAddress: '192.0.2.1/24' }, {}, /such as 192.0.2.1/],
      [{ peerAddress: 'fe80::1' }, {}, /not a link-local/],
      [{ passwordSecret: { name: '../x' } }, {}, /name of a Secret/],
      [{ passwordSecret: { name: 'tor', namespace: 'metallb-system' } }, {}, /namespace byway-gateways/],
      [{}, { myASN: 2 ** 32 }, /4294967295/],
      ...['65536:1', '64500', 'large:1:2', 'large:1:2:4294967296', '1:1);'].map((each) => [
        {},
        { communities: [each] },
        /two numbers up to 65535/,
      ]),
    ].map(([peer, more, message]) => [
      'LoadBalancerClass',
      { bgp: { myASN: 64501, peers: [{ peerAddress: '192.0.2.1', peerASN: 64500, ...peer }], ...more } },
      message,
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
    const fixture = await createFixture(env);
    await expect(fixture.patch(fixture.poolPath(), { cidrs: [fixture.v4('0/25')] })).rejects.toThrow(
      /add another pool/,
    );
    await expect(
      fixture.patch(fixture.path('LoadBalancerClass', fixture.name), { network: 'a/b' }),
    ).rejects.toThrow(/immutable/);
  });

  test.each([0, 3_000_000_000, '20000000', '500M', '2.5G', '1Gi', '64k', '1T'])(
    'no bandwidth of %j',
    async (bandwidth) => {
      expect((await attempt('LoadBalancerClaim', { bandwidth })).spec.bandwidth).toBe(bandwidth);
    },
  );
});

test('a namespace that isolation keeps off a network gets no address or port there', async () => {
  const [fixture, other] = [await createFixture(env), await env.tenant()];
  const leases = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases';
  const allow = (names) =>
    fixture.tenant.patch('network-attachment-definitions', 'net', {
      metadata: { annotations: { 'byway.dev/allowed-namespaces': names } },
    });
  await fixture.service('own');
  await fixture.service('node', { type: 'NodePort', selector: null }, other);
  const { nodePort } = (await api.get(fixture.servicePath('node', other))).spec.ports[0];
  const [own, node] = [`80 ${fixture.name}/own`, `${nodePort} ${other.name}/node`];
  await expectPorts(fixture, node, own);

  const annotations = { 'byway.dev/isolation': '["default"]' };
  await api.request('POST', leases, { metadata: { name: 'agent-n1', annotations }, spec: {} });
  await expectPorts(fixture, own);
  await fixture.expect(fixture.servicePath('node', other), { [EXPOSED]: 'False NetworkNotAllowed' });
  expect(await fixture.refused('c', {}, 'NetworkNotAllowed', other)).toContain(
    `byway.dev/allowed-namespaces=${other.name}`,
  );

  await allow(other.name);
  await fixture.expect(fixture.claimPath('c', other), { phase: 'Bound' });
  await expectPorts(fixture, node, own);
  await allow(null);
  await expectPorts(fixture, own);

  // A pod that is still on the network keeps its namespace's load balancers.
  await other.pod(1);
  const message = JSON.stringify({ links: [{ attachment: fixture.network, given: ['192.168.0.1'] }] });
  const conditions = [{ type: 'byway.dev/Addresses', status: 'True', message }];
  await other.patch('pods', 'p1/status', { status: { conditions } });
  await expectPorts(fixture, node, own);
  await api.request('DELETE', `${leases}/agent-n1`);
});
