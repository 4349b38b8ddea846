import { join } from 'node:path';
import { eventually } from '../../support/eventually';
import { NETWORK, startStage } from '../controller/stage';
import { Nodes } from './nodes';
import { GATEWAYS, startSite } from './site';

const EXPOSED = 'byway.dev/Exposed';
const BUDGETS = '/apis/policy/v1/namespaces/byway-gateways/poddisruptionbudgets';

let stage, api;
beforeAll(async () => {
  stage = await startStage();
  api = stage.api;
  await stage.startController();
});
afterAll(() => stage?.stop());

/** A site with a Service `web`, whose balancer's pods are yet to be scheduled. */
async function served(options = {}) {
  const site = await startSite(stage, options);
  await site.service('web');
  await site.expect(site.balancerPath(), { shares: [{ ports: [{ port: 80 }] }] });
  return { site, nodes: new Nodes(site) };
}

describe('a Service', () => {
  test.concurrent(
    'is published once the holder answers for it, and stays so through a failover',
    async () => {
      const { site, nodes } = await served();
      const pods = await nodes.pending(2);
      const [first, second] = [await nodes.start(pods[0]), await nodes.start(pods[1])];
      await nodes.report(first, { holder: true, answers: {} });
      await nodes.report(second);
      await site.expect(site.balancerPath(), { active: first.name, Degraded: 'False AllGatewaysReady' });
      const waiting = await site.expect(site.servicePath('web'), { [EXPOSED]: 'False Pending' });
      expect(waiting.loadBalancer).toEqual({});

      await nodes.report(first, { holder: true });
      const ingress = [{ ip: site.v4(17), ipMode: 'Proxy' }];
      await site.expect(site.servicePath('web'), { loadBalancer: { ingress }, [EXPOSED]: 'True Answering' });
      const { metadata, spec } = await api.get(site.servicePath('web'));
      const common = { ports: [{ name: 'http', protocol: 'TCP', port: 80 }], network: site.network };
      expect(await site.portals('web')).toEqual([
        {
          type: 'ClusterIP',
          dnsNames: [`web.${site.name}.svc.cluster.local`],
          addresses: spec.clusterIPs,
          ...common,
        },
        { type: 'LoadBalancer', dnsNames: [], addresses: [site.v4(17)], ...common },
      ]);

      await nodes.report(first);
      await site.expect(site.balancerPath(), { phase: 'Pending', Ready: 'False NoHolder' });
      await nodes.report(second, { holder: true });
      await site.expect(site.balancerPath(), { phase: 'Ready', active: second.name });
      expect((await api.get(site.servicePath('web'))).metadata.resourceVersion).toBe(
        metadata.resourceVersion,
      );
    },
  );

  test.concurrent('that opts out is unpublished, and has its address again when it opts in', async () => {
    const { site, nodes } = await served();
    const [holder] = await nodes.startBoth();
    const published = { loadBalancer: { ingress: [{ ip: site.v4(17) }] } };
    await site.expect(site.servicePath('web'), published);
    const annotate = (value) =>
      site.tenant.patch('services', 'web', { metadata: { annotations: { [NETWORK]: value } } });
    await annotate(null);
    await site.expect(site.balancerPath(), { shares: [{ ports: [] }] });
    await eventually(async () =>
      expect((await api.get(site.servicePath('web'))).status).toEqual({ loadBalancer: {} }),
    );
    expect(await site.portals('web')).toEqual([]);
    await annotate('net');
    await site.expect(site.balancerPath(), { shares: [{ ports: [{ port: 80 }] }] });
    await nodes.report(holder, { holder: true });
    await site.expect(site.servicePath('web'), published);
  });

  test.concurrent('that is deleted gives up its address only when no gateway answers for it', async () => {
    const { site, nodes } = await served();
    const gateways = await nodes.startBoth();
    await site.delete(site.servicePath('web'));
    await site.expect(site.balancerPath(), { shares: [] });
    await site.refused('next', { addresses: [site.v4(17)] }, 'AddressTaken');
    for (const gateway of gateways) await nodes.report(gateway);
    await site.expect(site.claimPath('next'), { addresses: [site.v4(17)] });
    expect((await api.get(site.claimPath(''))).items).toHaveLength(1);
  });

  test.concurrent('of type NodePort, or with external IPs, is served by the oldest class', async () => {
    const site = await startSite(stage, { ofClass: null });
    const { spec } = await site.service('web', { type: 'NodePort', externalIPs: [site.v4(5)] });
    await site.expectEvent('web', 'NoLoadBalancerClass');
    for (const name of [site.name, `${site.name}z`])
      await site.create('LoadBalancerClass', name, { network: site.network });
    await site.service('other', { type: 'ClusterIP', port: 81, externalIPs: [site.v4(5)] });
    await eventually(async () => {
      const { shares } = await site.expect(site.balancerPath(), { sharedAddresses: [site.v4(17)] });
      expect(shares.flatMap(({ ports }) => ports)).toHaveLength(3);
    });
    await new Nodes(site).startBoth();
    const { loadBalancer } = await site.expect(site.servicePath('web'), { [EXPOSED]: 'True Answering' });
    expect(loadBalancer).toEqual({});
    expect(await site.portals('web')).toMatchObject([
      { type: 'ClusterIP' },
      { type: 'ExternalIP', addresses: [site.v4(5)], ports: [{ port: 80 }] },
      { type: 'NodePort', addresses: [site.v4(17)], ports: [{ name: 'http', port: spec.ports[0].nodePort }] },
    ]);
    await site.expectLocks([site.v4(5), site.v4(17)]);
  });

  test.concurrent('in the shipped example gets its address and bandwidth', async () => {
    const site = await startSite(stage, { pool: null, ofClass: null });
    await api.kubectl(['apply', '-f', join(__dirname, '../../../conf/examples/load-balancer.yaml')]);
    await site.expect(site.path('LoadBalancer', 'vlan10-1'), {
      routers: ['192.0.2.1'],
      shares: [
        { claim: 'default/shop', addresses: ['192.0.2.130'], bandwidth: 500e6, ports: [{ port: 80 }] },
      ],
    });
  });
});

describe('gateway pods', () => {
  test.concurrent('ask for the network and its device, keep apart, and go with their balancer', async () => {
    const site = await startSite(stage, {
      ofClass: { idleSeconds: 0, gateway: { nodeSelector: { edge: 'true' } } },
    });
    const annotations = { 'k8s.v1.cni.cncf.io/resourceName': 'example.com/vf' };
    await site.tenant.patch('network-attachment-definitions', 'net', { metadata: { annotations } });
    await site.bound('c');
    const nodes = new Nodes(site);
    const [{ metadata, spec }] = await nodes.pending(2);
    const selector = { matchLabels: { 'byway.dev/balancer': nodes.balancer } };
    expect(JSON.parse(metadata.annotations['k8s.v1.cni.cncf.io/networks'])).toEqual([
      { namespace: site.name, name: 'net', interface: 'net1' },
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

    await site.delete(site.claimPath('c'));
    await site.expectGone(site.balancerPath());
    await site.expectGone(`${BUDGETS}/${nodes.balancer}`);
    expect(await nodes.pods()).toEqual([]);
  });

  test.concurrent(
    'are replaced one at a time, and a new one starts only once the holder knows it',
    async () => {
      const { site, nodes } = await served();
      const [holder, standby] = await nodes.startBoth();
      await site.patch(site.path('LoadBalancerClass', site.name), {
        gateway: { nodeSelector: { edge: 'true' } },
      });
      const fresh = await nodes.start((await nodes.pending(1))[0]);
      await nodes.report(fresh);
      await eventually(async () => {
        expect((await site.expect(site.balancerPath(), {})).why).toMatch(/waits for the running gateways/);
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
    const { site, nodes } = await served();
    const [holder, standby] = await nodes.startBoth();
    await nodes.report(holder, { holder: true, leaseSeconds: 1 });
    await site.tenant.outlastGrace();
    await nodes.report(standby, { holder: true });
    await site.expect(site.balancerPath(), { active: standby.name });
    expect(await nodes.terminating()).toEqual([]);

    await nodes.setReady(holder, false);
    await nodes.pending(1);
    expect(await nodes.terminating()).toEqual([holder.name]);
    await site.delete(site.servicePath('web'));
    await site.expect(site.balancerPath(), { shares: [] });
    await nodes.report(standby, { holder: true });
    await site.expectLocks([]);
  });

  test.concurrent('are replaced once when their node loses its link, preferably elsewhere', async () => {
    const { site, nodes } = await served();
    const [holder, standby] = await nodes.startBoth();
    await nodes.setLink(holder, 'no-carrier');
    await nodes.report(standby, { holder: true });
    await nodes.setReady(holder, false);
    const [pending] = await nodes.pending(1);
    expect(await nodes.terminating()).toEqual([holder.name]);
    expect(pending.spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution).toMatchObject([
      { preference: { matchFields: [{ operator: 'NotIn', values: [holder.node] }] } },
    ]);
    expect(await site.expectEvent(nodes.balancer, 'GatewayLinkLost', 'default')).toContain(holder.node);

    // No other node has room, and this one's link is still dead.
    await nodes.end(holder);
    const next = await nodes.start(pending, { on: holder.node, ready: false });
    await nodes.setLink(next, 'no-carrier');
    await site.tenant.outlastGrace();
    expect(await nodes.terminating()).toEqual([]);
    expect((await site.expect(site.balancerPath(), { active: standby.name })).why).toContain(
      'has lost its link',
    );

    await Promise.all([nodes.setLink(next, 'up'), nodes.setReady(next, true), nodes.report(next)]);
    await nodes.report(standby, { holder: true });
    await site.expect(site.balancerPath(), { Degraded: 'False AllGatewaysReady' });
    await Promise.all([nodes.setLink(next, 'no-carrier'), nodes.setReady(next, false)]);
    await eventually(async () => expect(await nodes.terminating()).toEqual([next.name]));
  });

  test.concurrent(
    'are replaced when their link vanishes, but not on a report that their probe belies',
    async () => {
      const { site, nodes } = await served();
      const [holder, standby] = await nodes.startBoth();
      await Promise.all([holder, standby].map((gateway) => nodes.setLink(gateway, 'removed')));
      await nodes.setReady(standby, false);
      await nodes.pending(1);
      await site.tenant.outlastGrace();
      expect(await nodes.terminating()).toEqual([standby.name]);
      await site.expect(site.balancerPath(), { active: holder.name });
    },
  );

  test.concurrent("take the class's own addresses, and say when those run out", async () => {
    const site = await startSite(stage, { ofClass: null });
    const [a, b] = [site.v4(17), site.v4(18)].map((address) => `${address}/24`);
    const gateway = { addresses: [a], router: `${site.v4(19)},${site.v6(1)}` };
    await site.create('LoadBalancerClass', site.name, { network: site.network, gateway });
    expect(await site.bound('c')).toMatchObject({ addresses: [site.v4(18)] });
    await site.expect(site.balancerPath(), {
      Degraded: 'True GatewayAddressesExhausted',
      routers: [site.v4(19), site.v6(1)],
    });
    await site.patch(site.claimPath('c'), { addresses: [site.v4(30)] });
    await site.patch(site.path('LoadBalancerClass', site.name), { gateway: { addresses: [a, b] } });
    const pods = await new Nodes(site).pending(2);
    const asked = pods.flatMap(
      ({ metadata }) => JSON.parse(metadata.annotations['k8s.v1.cni.cncf.io/networks'])[0].ips,
    );
    expect(asked.sort()).toEqual([a, b]);
  });

  test.concurrent('that the API server refuses are reported on the balancer', async () => {
    const site = await startSite(stage, {
      ofClass: { gateway: { resources: { requests: { cpu: 'lots' } } } },
    });
    await site.bound('c');
    await site.expect(site.balancerPath(), { Ready: 'False WriteRefused' });
    const message = await site.expectEvent(`${site.name}-1`, 'WriteRefused', 'default');
    expect(message).toMatch(/cannot create.*quantities/);
    await site.patch(site.path('LoadBalancerClass', site.name), { gateway: { resources: null } });
    await new Nodes(site).pending(2);
  });

  test.concurrent('that are refused by name leave the status as it is from one try to the next', async () => {
    const site = await startSite(stage, { ofClass: { gateway: { nodeSelector: { rack: 'not a label' } } } });
    await site.bound('c');
    expect(await site.expectEvent(`${site.name}-1`, 'WriteRefused', 'default')).toContain(
      `"${site.name}-1-*" is invalid`,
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
