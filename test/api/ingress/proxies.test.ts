import { ingressAccess } from '../../lab/ingress';
import { userSlice } from '../../lab/manifests';
import { eventually } from '../../support/eventually';
import { describeWithTool } from '../../support/tools';
import { Nodes } from '../balancers/nodes';
import { startEnv } from '../controller/env';
import { createIngressFixture, enableIngress, PATHS } from './fixture';

const ROUTE = ['shop.example / Prefix web'];

describeWithTool('helm', 'the controller', () => {
  let env, api, controller;
  beforeAll(async () => {
    env = await startEnv({ controllerManager: true });
    api = env.api;
    controller = await enableIngress(env);
  });
  afterAll(() => env?.stop());

  const expectNothingLeft = ({ made }) =>
    eventually(async () => expect((await Promise.all(Object.keys(PATHS).map(made))).flat()).toEqual([]));

  test.concurrent('shares proxies by claim, moves an Ingress, and removes them with the last', async () => {
    const site = await createIngressFixture(env);
    await site.fixture.bound('sites');
    for (const name of ['one', 'two']) await site.apply(name, [`${name}.example / Prefix web`]);
    await site.apply('three', ROUTE, { claim: ' sites ' });
    await site.proxies(2);
    const [own, claimed] = await eventually(async () => {
      const [[one], [two], [three]] = await Promise.all(['one', 'two', 'three'].map(site.groupsOf));
      expect(two).toBe(one);
      expect(new Set([one, three, undefined]).size).toBe(3);
      return [one, three];
    });
    expect((await api.get(site.path('services', claimed))).metadata.annotations['byway.dev/claim']).toBe(
      'sites',
    );
    await eventually(async () => expect(await site.made('poddisruptionbudgets')).toHaveLength(2));

    await site.apply('two', ['two.example / Prefix web'], { claim: 'sites' });
    await eventually(async () => expect(await site.groupsOf('two')).toEqual([claimed]));
    await api.request('DELETE', site.path('ingresses', 'one'));
    expect((await site.proxies(1))[0].metadata.name).not.toBe(own);
    for (const name of ['two', 'three']) await api.request('DELETE', site.path('ingresses', name));
    await expectNothingLeft(site);
    await eventually(async () => {
      const { items } = await api.get(site.fixture.claimPath(''));
      expect(items.map(({ metadata }) => metadata.name)).toEqual(['sites']);
    });
  });

  test.concurrent('leaves an Ingress where it is while its annotation has a typo', async () => {
    const site = await createIngressFixture(env);
    await site.apply('shop', ROUTE);
    const [{ metadata }] = await site.proxies(1);
    await eventually(async () => expect(await site.groupsOf('shop')).toHaveLength(1));
    await site.apply('shop', ROUTE, { claim: 'stes' });
    expect(await site.fixture.expectEvent('shop', 'ClaimNotFound')).toContain('"stes"');
    const annotations = { 'byway.dev/claim': null, 'byway.dev/clam': 'sites' };
    await api.request('PATCH', site.path('ingresses', 'shop'), { metadata: { annotations } });
    expect(await site.fixture.expectEvent('shop', 'UnknownAnnotation')).toMatch(
      /on an Ingress.*annotation byway.dev\/claim\.$/,
    );
    expect((await site.proxies(1))[0].metadata.uid).toBe(metadata.uid);
  });

  test.concurrent('reports a missing Service, port or Secret, a taken route and a taken port', async () => {
    const site = await createIngressFixture(env);
    const { fixture } = site;
    await fixture.bound('sites');
    await fixture.service('first', { claim: 'sites' });
    await fixture.expect(fixture.balancerPath(), { shares: [{ ports: [{ port: 80 }] }] });
    await fixture.tenant.create('secrets', { metadata: { name: 'present' } });
    const tls = ['present', 'absent'].map((secretName) => ({ secretName }));
    await site.apply('a', [...ROUTE, 'shop.example /1 Prefix gone', 'shop.example /2 Prefix web:nope'], {
      claim: 'sites',
      tls,
    });
    await site.apply('b', ROUTE, { claim: 'sites' });
    expect(await fixture.expectEvent('a', 'ServiceNotFound')).toContain('no Service gone');
    expect(await fixture.expectEvent('a', 'ServicePortNotFound')).toContain('80 (http)');
    expect(await fixture.expectEvent('a', 'SecretNotFound')).toContain('"absent"');
    expect(await fixture.expectEvent('a', 'PortConflict')).toContain('first');
    expect(await fixture.expectEvent('b', 'RouteConflict')).toContain('older Ingress a');
    const { items } = await api.get(fixture.tenant.path('secrets'));
    expect(items.map(({ metadata }) => metadata.name)).toEqual(['present']);
    expect(JSON.stringify(await api.get(fixture.tenant.path('events')))).not.toContain('present');
  });

  test.concurrent(
    'sends nothing to a headless Service while one of its own endpoints has no route',
    async () => {
      const site = await createIngressFixture(env);
      const { fixture } = site;
      const configure = (routes) =>
        fixture.configure({
          type: 'macvlan',
          ipam: { type: 'host-local', subnet: `${fixture.v4(0)}/24`, routes },
        });
      const list = (...addresses) => api.apply([userSlice('machines', addresses)], site.namespace);
      const untilUsed = (isUsed) =>
        eventually(async () => {
          const copies = JSON.stringify((await site.made('ingresses')).map(({ spec }) => spec));
          expect(copies).toContain('shop.example');
          expect(copies.includes('"name":"machines"')).toBe(isUsed);
        });
      await configure([]);
      await fixture.tenant.service('machines', { clusterIP: 'None', selector: {} });
      await list(fixture.v4(5));
      await site.apply('shop', ['shop.example / Prefix machines']);
      await untilUsed(true);

      await list(fixture.v4(5), '198.51.100.5');
      expect(await fixture.expectEvent('shop', 'BackendNotRouted')).toContain('endpoint 198.51.100.5');
      await untilUsed(false);
      await configure([{ dst: '198.51.100.0/24' }]);
      await untilUsed(true);
    },
  );

  test.concurrent("restores a proxies' Deployment that was edited or deleted", async () => {
    const site = await createIngressFixture(env);
    await site.apply('shop', ROUTE);
    const [{ metadata }] = await site.proxies(1);
    const path = site.path('deployments', metadata.name);
    await api.request('PATCH', path, { spec: { replicas: 0 } });
    await eventually(async () => (await api.get(path)).spec.replicas === 2);
    await api.kubectl([
      '-n',
      site.namespace,
      'set',
      'env',
      `deployment/${metadata.name}`,
      'TRAEFIK_API=true',
    ]);
    await eventually(async () => !(await api.get(path)).spec.template.spec.containers[0].env);
    await api.request('DELETE', path);
    await eventually(async () => (await api.get(path)).metadata.uid !== metadata.uid);
  });

  test.concurrent(
    'shows the address once the gateway has a ready proxy, and takes it back from an Ingress that leaves the class',
    async () => {
      const site = await createIngressFixture(env);
      const { tenant } = site.fixture;
      await site.apply('shop', ROUTE);
      const [{ metadata }] = await site.proxies(1);
      await site.fixture.expect(site.fixture.balancerPath(), { shares: [{ ports: [{ port: 80 }] }] });
      const nodes = new Nodes(site.fixture);
      const [holder] = await nodes.startBoth();
      const statusOf = async (plural, name) =>
        (await api.get(site.path(plural, name))).status.loadBalancer.ingress;
      const { ip } = await eventually(async () => (await statusOf('services', metadata.name))[0]);
      expect(await statusOf('ingresses', 'shop')).toBeUndefined();

      const { uid } = (await api.get(site.path('services', metadata.name))).metadata;
      await nodes.report(holder, { holder: true, withoutBackends: { [ip]: [uid] } });
      const [pod] = (await api.get(tenant.path('pods'))).items;
      await tenant.patch('pods', `${pod.metadata.name}/status`, {
        status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
      });
      await eventually(async () => (await site.proxies(1))[0].status.readyReplicas === 1);
      // Two rounds, so that one has ended since.
      for (const name of ['second', 'third']) {
        await site.apply(name, [`${name}.example / Prefix web`]);
        await eventually(async () => expect(await site.groupsOf(name)).toHaveLength(1));
      }
      expect(await statusOf('ingresses', 'shop')).toBeUndefined();

      await nodes.report(holder, { holder: true });
      await eventually(async () => expect(await statusOf('ingresses', 'shop')).toEqual([{ ip }]));
      for (const name of ['second', 'third']) await api.request('DELETE', site.path('ingresses', name));
      await api.request('PATCH', site.path('ingresses', 'shop'), { spec: { ingressClassName: 'nginx' } });
      await eventually(async () => expect(await statusOf('ingresses', 'shop')).toBeUndefined());
      await expectNothingLeft(site);
    },
  );

  test.concurrent(
    'makes proxies that restricted Pod Security admits, on each network of their Services',
    async () => {
      const site = await createIngressFixture(env);
      const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
      await api.request('PATCH', `/api/v1/namespaces/${site.namespace}`, { metadata: { labels } });
      const { tenant } = site.fixture;
      await tenant.attachment('storage', undefined, {
        annotations: { 'k8s.v1.cni.cncf.io/resourceName': 'example.com/vf' },
      });
      await tenant.service('disks', { annotations: { 'k8s.v1.cni.cncf.io/service-network': 'storage' } });
      await site.apply('shop', ['- / Prefix disks']);
      await eventually(async () => {
        const [{ metadata, spec }] = (await api.get(tenant.path('pods'))).items;
        expect(metadata.annotations['k8s.v1.cni.cncf.io/networks']).toBe(
          `${site.namespace}/net,${site.namespace}/storage`,
        );
        expect(spec.containers[0].resources.limits).toEqual({ 'example.com/vf': '1' });
      });
    },
  );

  test.concurrent('keeps the routes of an Ingress whose change a quota refuses', async () => {
    const site = await createIngressFixture(env);
    const { tenant } = site.fixture;
    await tenant.service('next');
    await site.apply('shop', ROUTE);
    await eventually(async () => expect(await site.groupsOf('shop')).toHaveLength(1));
    await eventually(async () => expect(await site.made('poddisruptionbudgets')).toHaveLength(1));
    const routing = async () =>
      (await Promise.all(['ingresses', 'services'].map(site.made))).flat().map(({ spec }) => spec);
    const before = await routing();
    await tenant.create('resourcequotas', { metadata: { name: 'full' }, spec: { hard: { services: '1' } } });
    await eventually(async () => (await api.get(tenant.path('resourcequotas', 'full'))).status.used.services);

    await site.apply('shop', ['shop.example /v2 Prefix next']);
    expect(await site.fixture.expectEvent('shop', 'WriteRefused')).toContain('exceeded quota');
    expect(await routing()).toEqual(before);
    await tenant.delete('resourcequotas', 'full');
    await eventually(async () => expect(JSON.stringify(await routing())).not.toContain('byway-web-'));
  });

  test('leaves nothing behind when the chart turns Ingress off', async () => {
    const site = await createIngressFixture(env);
    await site.apply('shop', ROUTE);
    await eventually(async () => expect(await site.made('poddisruptionbudgets')).toHaveLength(1));
    await ingressAccess(api, 'delete');
    await expectNothingLeft(site);
  });

  test("serves a new namespace when it is turned on again, as OpenShift's user if asked", async () => {
    await controller.stop();
    await enableIngress(env, { openshift: true });
    const site = await createIngressFixture(env);
    await site.apply('shop', ROUTE);
    const [{ spec }] = await site.proxies(1);
    expect(Object.keys(spec.template.spec.securityContext)).toEqual(['runAsNonRoot', 'seccompProfile']);
  });
});
