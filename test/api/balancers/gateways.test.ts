import { join } from 'node:path';
import { metric } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { NETWORK, startEnv } from '../controller/env';
import { Nodes } from './nodes';
import { GATEWAYS, createFixture } from './fixture';

const EXPOSED = 'byway.dev/Exposed';
const BUDGETS = '/apis/policy/v1/namespaces/byway-gateways/poddisruptionbudgets';

let env, api, leader, follower;
beforeAll(async () => {
  env = await startEnv();
  api = env.api;
  leader = await env.startController();
  await eventually(async () => (await metric(leader, 'byway_controller_leader')) === 1);
  follower = await env.startController();
});
afterAll(() => env?.stop());

/** A fixture with a Service `web`, whose balancer's pods are yet to be scheduled. */
async function served(options = {}) {
  const fixture = await createFixture(env, options);
  await fixture.service('web');
  await fixture.expect(fixture.balancerPath(), { shares: [{ ports: [{ port: 80 }] }] });
  return { fixture, nodes: new Nodes(fixture) };
}

describe('with bgp', () => {
  const peerAddress = '192.0.2.1';
  const session = (state, families = ['IPv4']) => ({
    sessions: [{ peerAddress, state, families, bfd: true }],
  });
  const announcing = { ...session('Established'), announcing: true };

  test.concurrent(
    'a Service is published once all that announce serve it, and each problem is named',
    async () => {
      const fixture = await createFixture(env);
      const bgp = { myASN: 64501, peers: [{ peerAddress, peerASN: 64500 }] };
      await api.request('PATCH', fixture.path('LoadBalancerClass', fixture.name), { spec: { bgp } });
      await fixture.service('web');
      await fixture.expect(fixture.balancerPath(), { shares: [{ ports: [{ port: 80 }] }] });
      const nodes = new Nodes(fixture);
      const pods = await nodes.pending(2);
      expect(pods[0].spec.containers[0].command.at(-1)).toContain(
        '"bfd":{"detectMultiplier":3,"intervalMs":100}',
      );
      const [first, second] = [await nodes.start(pods[0]), await nodes.start(pods[1])];

      await nodes.report(first, { holder: true, answers: {}, ...session('NoPassword', []) });
      await fixture.expect(fixture.balancerPath(), { phase: 'Pending', Ready: 'False BgpPasswordMissing' });
      await nodes.report(second, { ...announcing, answers: {} });
      await nodes.report(first, { ...announcing, holder: true });
      await fixture.expect(fixture.balancerPath(), { phase: 'Ready', Degraded: 'False AllGatewaysReady' });
      await fixture.expect(fixture.servicePath('web'), { [EXPOSED]: 'False Pending' });
      await nodes.report(second, announcing);
      await fixture.expect(fixture.servicePath('web'), { [EXPOSED]: 'True Answering' });

      await nodes.report(second, { ...announcing, unsynced: [first.uid] });
      await fixture.expect(fixture.balancerPath(), { Degraded: 'True ConnectionsNotShared' });
      for (const each of [first, second])
        await nodes.report(each, { ...announcing, ...session('Established', ['IPv6']) });
      await fixture.expect(fixture.balancerPath(), { Degraded: 'True BgpFamilyNotAnnounced' });
    },
  );
});

describe('a Service', () => {
  test.concurrent(
    'is published once the holder answers for it, and stays so through a failover',
    async () => {
      const { fixture, nodes } = await served();
      const pods = await nodes.pending(2);
      const [first, second] = [await nodes.start(pods[0]), await nodes.start(pods[1])];
      await nodes.report(first, { holder: true, answers: {} });
      await nodes.report(second);
      await fixture.expect(fixture.balancerPath(), {
        active: first.name,
        Degraded: 'False AllGatewaysReady',
      });
      const waiting = await fixture.expect(fixture.servicePath('web'), { [EXPOSED]: 'False Pending' });
      expect(waiting.loadBalancer).toEqual({});

      await nodes.report(first, { holder: true });
      const ingress = [{ ip: fixture.v4(17), ipMode: 'Proxy' }];
      await fixture.expect(fixture.servicePath('web'), {
        loadBalancer: { ingress },
        [EXPOSED]: 'True Answering',
      });
      const { metadata, spec } = await api.get(fixture.servicePath('web'));
      const common = { ports: [{ name: 'http', protocol: 'TCP', port: 80 }], network: fixture.network };
      expect(await fixture.portals('web')).toEqual([
        {
          type: 'ClusterIP',
          dnsNames: [`web.${fixture.name}.svc.cluster.local`],
          addresses: spec.clusterIPs,
          ...common,
        },
        { type: 'LoadBalancer', dnsNames: [], addresses: [fixture.v4(17)], ...common },
      ]);

      await nodes.report(first);
      await fixture.expect(fixture.balancerPath(), { phase: 'Pending', Ready: 'False NoHolder' });
      await nodes.report(second, { holder: true });
      await fixture.expect(fixture.balancerPath(), { phase: 'Ready', active: second.name });
      expect((await api.get(fixture.servicePath('web'))).metadata.resourceVersion).toBe(
        metadata.resourceVersion,
      );
    },
  );

  test.concurrent('that opts out is unpublished, and has its address again when it opts in', async () => {
    const { fixture, nodes } = await served();
    const [holder] = await nodes.startBoth();
    const published = { loadBalancer: { ingress: [{ ip: fixture.v4(17) }] } };
    await fixture.expect(fixture.servicePath('web'), published);
    const annotate = (value) =>
      fixture.tenant.patch('services', 'web', { metadata: { annotations: { [NETWORK]: value } } });
    await annotate(null);
    await fixture.expect(fixture.balancerPath(), { shares: [{ ports: [] }] });
    await eventually(async () =>
      expect((await api.get(fixture.servicePath('web'))).status).toEqual({ loadBalancer: {} }),
    );
    expect(await fixture.portals('web')).toEqual([]);
    await annotate('net');
    await fixture.expect(fixture.balancerPath(), { shares: [{ ports: [{ port: 80 }] }] });
    await nodes.report(holder, { holder: true });
    await fixture.expect(fixture.servicePath('web'), published);
  });

  test.concurrent('that is deleted gives up its address only when no gateway answers for it', async () => {
    const { fixture, nodes } = await served();
    const gateways = await nodes.startBoth();
    await fixture.delete(fixture.servicePath('web'));
    await fixture.expect(fixture.balancerPath(), { shares: [] });
    await fixture.refused('next', { addresses: [fixture.v4(17)] }, 'AddressTaken');
    for (const gateway of gateways) await nodes.report(gateway);
    await fixture.expect(fixture.claimPath('next'), { addresses: [fixture.v4(17)] });
    expect((await api.get(fixture.claimPath(''))).items).toHaveLength(1);
  });

  test.concurrent('of type NodePort, or with external IPs, is served by the oldest class', async () => {
    const fixture = await createFixture(env, { ofClass: null });
    const { spec } = await fixture.service('web', { type: 'NodePort', externalIPs: [fixture.v4(5)] });
    await fixture.expectEvent('web', 'NoLoadBalancerClass');
    for (const name of [fixture.name, `${fixture.name}z`])
      await fixture.create('LoadBalancerClass', name, { network: fixture.network });
    await fixture.service('other', { type: 'ClusterIP', port: 81, externalIPs: [fixture.v4(5)] });
    await eventually(async () => {
      const { shares } = await fixture.expect(fixture.balancerPath(), { sharedAddresses: [fixture.v4(17)] });
      expect(shares.flatMap(({ ports }) => ports)).toHaveLength(3);
    });
    await new Nodes(fixture).startBoth();
    const { loadBalancer } = await fixture.expect(fixture.servicePath('web'), {
      [EXPOSED]: 'True Answering',
    });
    expect(loadBalancer).toEqual({});
    expect(await fixture.portals('web')).toMatchObject([
      { type: 'ClusterIP' },
      { type: 'ExternalIP', addresses: [fixture.v4(5)], ports: [{ port: 80 }] },
      {
        type: 'NodePort',
        addresses: [fixture.v4(17)],
        ports: [{ name: 'http', port: spec.ports[0].nodePort }],
      },
    ]);
    await fixture.expectAllocations([fixture.v4(5), fixture.v4(17)]);
  });

  test.concurrent('in the shipped example gets its address and bandwidth', async () => {
    const fixture = await createFixture(env, { pool: null, ofClass: null });
    await api.kubectl(['apply', '-f', join(__dirname, '../../../conf/examples/load-balancer.yaml')]);
    await fixture.expect(fixture.path('LoadBalancer', 'vlan10-1'), {
      routers: ['192.0.2.1'],
      shares: [
        { claim: 'default/shop', addresses: ['192.0.2.130'], bandwidth: 500e6, ports: [{ port: 80 }] },
      ],
    });
  });
});

describe('gateway pods', () => {
  test.concurrent('ask for the network and its device, keep apart, and go with their balancer', async () => {
    const fixture = await createFixture(env, {
      ofClass: { idleSeconds: 0, gateway: { nodeSelector: { edge: 'true' } } },
    });
    const annotations = { 'k8s.v1.cni.cncf.io/resourceName': 'example.com/vf' };
    await fixture.tenant.patch('network-attachment-definitions', 'net', { metadata: { annotations } });
    await fixture.bound('c');
    const nodes = new Nodes(fixture);
    const [{ metadata, spec }] = await nodes.pending(2);
    const selector = { matchLabels: { 'byway.dev/balancer': nodes.balancer } };
    expect(JSON.parse(metadata.annotations['k8s.v1.cni.cncf.io/networks'])).toEqual([
      { namespace: fixture.name, name: 'net', interface: 'net1' },
    ]);
    expect(spec).toMatchObject({
      automountServiceAccountToken: false,
      nodeSelector: { edge: 'true' },
      containers: [{ resources: { limits: { 'example.com/vf': '1' } } }],
    });
    expect(spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution).toEqual([
      { topologyKey: 'kubernetes.io/hostname', labelSelector: selector },
    ]);
    const budget = await eventually(() => api.get(`${BUDGETS}/${nodes.balancer}`));
    expect(budget.spec).toMatchObject({ minAvailable: 1, selector });

    await fixture.delete(fixture.claimPath('c'));
    await fixture.expectGone(fixture.balancerPath());
    await fixture.expectGone(`${BUDGETS}/${nodes.balancer}`);
    expect(await nodes.pods()).toEqual([]);
  });

  test.concurrent(
    'are replaced one at a time, and a new one starts only once the holder knows it',
    async () => {
      const { fixture, nodes } = await served();
      const [holder, standby] = await nodes.startBoth();
      await fixture.patch(fixture.path('LoadBalancerClass', fixture.name), {
        gateway: { nodeSelector: { edge: 'true' } },
      });
      const fresh = await nodes.start((await nodes.pending(1))[0]);
      await nodes.report(fresh);
      await eventually(async () => {
        expect((await fixture.expect(fixture.balancerPath(), {})).why).toMatch(
          /waits for the running gateways/,
        );
      });
      expect(await nodes.member(fresh)).toMatchObject({ admitted: false, mac: '02:00:00:00:ab:12' });
      expect(await nodes.terminating()).toEqual([standby.name]);

      await nodes.end(standby);
      await nodes.report(holder, { holder: true });
      await nodes.pending(1);
      expect(await nodes.member(fresh)).toMatchObject({ admitted: true });
      expect(await nodes.terminating()).toEqual([holder.name]);
    },
  );

  test.concurrent('are replaced when their node dies, but not when its agent alone is down', async () => {
    const { fixture, nodes } = await served();
    const [holder, standby] = await nodes.startBoth();
    await nodes.report(holder, { holder: true, leaseSeconds: 1 });
    await fixture.tenant.outlastGrace();
    await nodes.report(standby, { holder: true });
    await fixture.expect(fixture.balancerPath(), { active: standby.name });
    expect(await nodes.terminating()).toEqual([]);

    await nodes.setReady(holder, false);
    await nodes.pending(1);
    expect(await nodes.terminating()).toEqual([holder.name]);
    await fixture.delete(fixture.servicePath('web'));
    await fixture.expect(fixture.balancerPath(), { shares: [] });
    await nodes.report(standby, { holder: true });
    await fixture.expectAllocations([]);
  });

  test.concurrent('are replaced once when their node loses its link, preferably elsewhere', async () => {
    const { fixture, nodes } = await served();
    const [holder, standby] = await nodes.startBoth();
    await nodes.setLink(holder, 'no-carrier');
    await nodes.report(standby, { holder: true });
    await nodes.setReady(holder, false);
    const [pending] = await nodes.pending(1);
    expect(await nodes.terminating()).toEqual([holder.name]);
    expect(pending.spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution).toMatchObject([
      { preference: { matchFields: [{ operator: 'NotIn', values: [holder.node] }] } },
    ]);
    expect(await fixture.expectEvent(nodes.balancer, 'GatewayLinkLost', 'default')).toContain(holder.node);

    // No other node has room, and this one's link is still dead.
    await nodes.end(holder);
    const next = await nodes.start(pending, { on: holder.node, ready: false });
    await nodes.setLink(next, 'no-carrier');
    await fixture.tenant.outlastGrace();
    expect(await nodes.terminating()).toEqual([]);
    expect((await fixture.expect(fixture.balancerPath(), { active: standby.name })).why).toContain(
      'has lost its link',
    );

    await Promise.all([nodes.setLink(next, 'up'), nodes.setReady(next, true), nodes.report(next)]);
    await nodes.report(standby, { holder: true });
    await fixture.expect(fixture.balancerPath(), { Degraded: 'False AllGatewaysReady' });
    await Promise.all([nodes.setLink(next, 'no-carrier'), nodes.setReady(next, false)]);
    await eventually(async () => expect(await nodes.terminating()).toEqual([next.name]));
  });

  test.concurrent(
    'are replaced when their link vanishes, but not on a report that their probe belies',
    async () => {
      const { fixture, nodes } = await served();
      const [holder, standby] = await nodes.startBoth();
      await Promise.all([holder, standby].map((gateway) => nodes.setLink(gateway, 'removed')));
      await nodes.setReady(standby, false);
      await nodes.pending(1);
      await fixture.tenant.outlastGrace();
      expect(await nodes.terminating()).toEqual([standby.name]);
      await fixture.expect(fixture.balancerPath(), { active: holder.name });
    },
  );

  test.concurrent("take the class's own addresses, and say when those run out", async () => {
    const fixture = await createFixture(env, { ofClass: null });
    const [a, b] = [fixture.v4(17), fixture.v4(18)].map((address) => `${address}/24`);
    const gateway = { addresses: [a], router: `${fixture.v4(19)},${fixture.v6(1)}` };
    await fixture.create('LoadBalancerClass', fixture.name, { network: fixture.network, gateway });
    expect(await fixture.bound('c')).toMatchObject({ addresses: [fixture.v4(18)] });
    await fixture.expect(fixture.balancerPath(), {
      Degraded: 'True GatewayAddressesExhausted',
      routers: [fixture.v4(19), fixture.v6(1)],
    });
    await fixture.patch(fixture.claimPath('c'), { addresses: [fixture.v4(30)] });
    await fixture.patch(fixture.path('LoadBalancerClass', fixture.name), { gateway: { addresses: [a, b] } });
    const pods = await new Nodes(fixture).pending(2);
    const asked = pods.flatMap(
      ({ metadata }) => JSON.parse(metadata.annotations['k8s.v1.cni.cncf.io/networks'])[0].ips,
    );
    expect(asked.sort()).toEqual([a, b]);
  });

  test.concurrent('that the API server refuses are reported on the balancer', async () => {
    const fixture = await createFixture(env, {
      ofClass: { gateway: { resources: { requests: { cpu: 'lots' } } } },
    });
    await fixture.bound('c');
    await fixture.expect(fixture.balancerPath(), { Ready: 'False WriteRefused' });
    const message = await fixture.expectEvent(`${fixture.name}-1`, 'WriteRefused', 'default');
    expect(message).toMatch(/cannot create.*quantities/);
    await fixture.patch(fixture.path('LoadBalancerClass', fixture.name), { gateway: { resources: null } });
    await new Nodes(fixture).pending(2);
  });

  test.concurrent('that are refused by name leave the status as it is from one try to the next', async () => {
    const fixture = await createFixture(env, {
      ofClass: { gateway: { nodeSelector: { rack: 'not a label' } } },
    });
    await fixture.bound('c');
    expect(await fixture.expectEvent(`${fixture.name}-1`, 'WriteRefused', 'default')).toContain(
      `"${fixture.name}-1-*" is invalid`,
    );
  });

  test.concurrent('are made again when one is evicted by its kubelet', async () => {
    const { nodes } = await served();
    const [, standby] = await nodes.startBoth();
    await api.request('PATCH', `${GATEWAYS}/${standby.name}/status`, { status: { phase: 'Failed' } });
    await nodes.pending(1);
    await eventually(async () => expect(await nodes.member(standby)).toBeUndefined());
  });
});

describe('metrics and Events', () => {
  const samples = async ({ metrics }, label) =>
    (await metrics.render()).split('\n').filter((line) => line.includes(label));

  test.concurrent('each change of the holder is one Event and one count, with its cause', async () => {
    const { fixture, nodes } = await served();
    const [first, second] = await nodes.startBoth();
    const untilActive = (gateway) => fixture.expect(fixture.balancerPath(), { active: gateway.name });
    const withoutHolder = async (gateway) => {
      await nodes.report(gateway);
      await fixture.expect(fixture.balancerPath(), { Ready: 'False NoHolder' });
    };
    const takeOver = async (gateway) => {
      await nodes.report(gateway, { holder: true });
      await untilActive(gateway);
    };
    // The first holder is no failover, nor is one that returns.
    await withoutHolder(first);
    await takeOver(first);
    await withoutHolder(first);
    await takeOver(second);
    await nodes.setLink(second, 'no-carrier');
    await nodes.setReady(second, false);
    await fixture.expect(fixture.balancerPath(), { why: expect.stringContaining('has lost its link') });
    await takeOver(first);
    await Promise.all([nodes.setLink(second, 'up'), nodes.setReady(second, true), nodes.report(second)]);
    await fixture.delete(`${GATEWAYS}/${first.name}`);
    const [pending] = await nodes.pending(1);
    await takeOver(second);
    // One that had failed before it was deleted is no planned change.
    const third = await nodes.start(pending);
    await nodes.report(third);
    await nodes.setReady(second, false);
    await fixture.delete(`${GATEWAYS}/${second.name}`);
    await nodes.pending(1);
    await nodes.report(third, { holder: true });
    await untilActive(third);

    const events = `/api/v1/namespaces/default/events?fieldSelector=reason=Failover,involvedObject.name=${nodes.balancer}`;
    const from = (old, next, fate) =>
      expect.stringContaining(
        `Gateway ${next.name} on node ${next.node} took over from ${old.name} on node ${old.node}, which ${fate}`,
      );
    await eventually(async () => {
      const messages = (await api.get(events)).items.map(({ message }) => message);
      expect(messages).toHaveLength(4);
      expect(messages).toEqual(
        expect.arrayContaining([
          from(first, second, 'fell silent'),
          from(second, first, 'lost its link'),
          from(first, second, 'was deleted'),
          from(second, third, 'fell silent'),
        ]),
      );
    });
    const counts = (cause, count) =>
      `byway_balancer_failovers_total{balancer="${nodes.balancer}",cause="${cause}"} ${count}`;
    expect(await samples(leader, `"${nodes.balancer}",cause`)).toEqual([
      counts('deleted', 1),
      counts('failed', 3),
    ]);
    expect(await samples(follower, `"${fixture.name}-`)).toEqual([counts('deleted', 0), counts('failed', 0)]);
  });

  test.concurrent("the leader gives each pool's room by family, and each balancer's state", async () => {
    const fixture = await createFixture(env, { pool: null, ofClass: { bandwidth: '8G' } });
    const { name } = fixture;
    await fixture.pool('main', { cidrs: [fixture.v4('0/30'), fixture.v6('/120')] });
    for (const claim of ['a', 'b']) await fixture.bound(claim, { bandwidth: '400M' });
    await fixture.refused('c', {}, 'PoolExhausted');
    const nodes = new Nodes(fixture);
    const [, standby] = await nodes.startBoth();
    await nodes.setReady(standby, false);
    const pool = (family) => `{pool="${name}-main",family="${family}",allocation="Auto"}`;
    const balancer = `{balancer="${name}-1",class="${name}"}`;
    const own = async () =>
      (await samples(leader, '')).filter(
        (line) => new RegExp(`"${name}["-]`).test(line) && !/failovers/.test(line),
      );
    await eventually(async () =>
      expect(await own()).toEqual([
        `byway_pool_addresses_used${pool('IPv4')} 2`,
        `byway_pool_addresses_used${pool('IPv6')} 0`,
        `byway_pool_addresses_free${pool('IPv4')} 0`,
        `byway_pool_addresses_free${pool('IPv6')} 255`,
        `byway_pool_ready{pool="${name}-main"} 1`,
        `byway_balancer_ready${balancer} 1`,
        `byway_balancer_gateways_ready${balancer} 1`,
        `byway_balancer_gateways_desired${balancer} 2`,
        `byway_balancer_bandwidth_bytes_per_second${balancer} 1000000000`,
        `byway_balancer_allocated_bytes_per_second${balancer} 100000000`,
        `byway_claims{class="${name}",phase="Pending"} 1`,
        `byway_claims{class="${name}",phase="Bound"} 2`,
      ]),
    );
    await fixture.pool('brief', { hosts: ['128/30'], allocation: 'Manual' });
    await eventually(async () => expect(await samples(leader, `${name}-brief`)).toHaveLength(3));
    await fixture.delete(fixture.poolPath('brief'));
    await eventually(async () => expect(await samples(leader, `${name}-brief`)).toEqual([]));
  });
});
