/** One cluster with Kubernetes' own controllers and CoreDNS, first without the policy. The tests run in order. */
import { Daemon } from '../../lab/daemon';
import { lookUp, startCoreDns } from '../../lab/dns';
import { HIDE_PRIMARY_ADDRESSES } from '../../lab/workloads';
import { eventually } from '../../support/eventually';
import { describeWithTool } from '../../support/tools';
import { MANAGED_BY, PROXY_LABEL, SELECTOR, startEnv } from './env';

const KUBERNETES = 'endpointslice-controller.k8s.io';
const PRIMARY = ['10.244.0.1', '10.244.0.2'];
const SECONDARY = ['192.168.0.1', '192.168.0.2'];
const PEERS = { clusterIP: 'None', publishNotReadyAddresses: true, ipFamilyPolicy: 'RequireDualStack' };

describeWithTool('coredns', 'primary addresses', () => {
  let env, api, old;

  /** Two pods as a StatefulSet of the Service `peers` has them, and a Service `web` with a ClusterIP. */
  async function statefulSet() {
    const t = await env.tenant();
    await Promise.all([t.service('peers', PEERS), t.service('web')]);
    for (const n of [1, 2]) await t.pod(n, { spec: { hostname: `db-${n}`, subdomain: 'peers' } });
    return t;
  }
  const expectAnswers = (t, type, name, expected) =>
    eventually(async () =>
      expect(await lookUp(api, type, `${name}.${t.name}.svc.cluster.local`)).toEqual(expected),
    );
  /** Waits until Kubernetes' own slices of the Service have endpoints with this readiness. */
  const expectReadiness = (t, service, expected) =>
    eventually(async () => {
      const endpoints = (await t.slices(service, KUBERNETES)).flatMap((slice) => slice.endpoints ?? []);
      expect(endpoints.map(({ conditions }) => conditions.ready || conditions.serving)).toEqual(expected);
    });
  const expectEndpoints = (t, service, ready, notReady) =>
    eventually(async () => {
      const [subset] = (await api.get(t.path('endpoints', service))).subsets;
      const ips = (list = []) => list.map(({ ip }) => ip).sort();
      expect([ips(subset.addresses), ips(subset.notReadyAddresses)]).toEqual([ready, notReady]);
    });
  const versions = async (t) => {
    const lists = await Promise.all(['endpointslices', 'endpoints'].map((plural) => api.get(t.path(plural))));
    const objects = lists.flatMap(({ items }) => items.map(({ metadata }) => metadata));
    return objects.filter(({ name }) => !name.startsWith('canary')).map((each) => each.resourceVersion);
  };
  /** How many updates of slices and Endpoints the API server was asked for, also those that changed nothing. */
  const updates = async () => {
    const lines = (await api.get('/metrics')).match(
      /^apiserver_request_total\{.*resource="endpoint.*verb="(PUT|PATCH)".*$/gm,
    );
    return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  };

  beforeAll(async () => {
    env = await startEnv({
      controllerManager: true,
      mutatingPolicies: true,
      apiServerFlags: ['--disable-admission-plugins=ServiceAccount'],
    });
    api = env.api;
    await Promise.all([env.startController(), startCoreDns(api, new Daemon(api.site, 'coredns'))]);
    old = await statefulSet();
  });
  afterAll(() => env?.stop());

  test('without the policy, each Service gets an Event with both cures, and no slice is rewritten', async () => {
    await expectAnswers(old, 'a', 'peers', [...PRIMARY, ...SECONDARY]);
    const cures =
      /no admission policy.*MutatingAdmissionPolicy byway-hide-primary-addresses.*byway.dev\/selector/;
    expect(await old.expectWarnings('peers', 'MixedDNSAnswers')).toMatch(cures);
    expect(await old.expectWarnings('web', 'PrimaryAddressesPublished')).toMatch(cures);
    const before = await versions(old);
    await old.outlastGrace();
    expect(await versions(old)).toEqual(before);
  });

  test('the annotation is a cure, once what Kubernetes left is deleted', async () => {
    const t = await statefulSet();
    await Promise.all([
      expectReadiness(t, 'peers', Array(4).fill(true)),
      expectReadiness(t, 'web', [true, true]),
    ]);
    for (const name of ['peers', 'web']) {
      await t.patch('services', name, {
        metadata: { annotations: { [SELECTOR]: 'app=web' } },
        spec: { selector: null },
      });
    }
    for (const name of ['peers', 'web']) {
      const { message } = await eventually(
        async () => (await t.warnings(name)).find(({ reason }) => reason === 'LeftoverEndpoints') ?? false,
      );
      await api.kubectl(/"kubectl (.*)"/.exec(message)[1].split(' '));
      await t.expectNoSlices(name, KUBERNETES);
    }
    await expectAnswers(t, 'a', 'peers', SECONDARY);
  });

  test('the policy also hides the slices that were written before it', async () => {
    await api.kubectl(['apply', '-f', HIDE_PRIMARY_ADDRESSES]);
    await expectReadiness(old, 'web', [false, false]);
    await expectReadiness(old, 'peers', Array(4).fill(false));
    await expectAnswers(old, 'a', 'peers', SECONDARY);
  });

  test('with it, DNS has only secondary addresses for the Service and each pod, and there is no Event', async () => {
    const t = await statefulSet();
    await expectReadiness(t, 'peers', Array(4).fill(false));
    await expectAnswers(t, 'a', 'peers', SECONDARY);
    await expectAnswers(t, 'aaaa', 'peers', ['fd00::1', 'fd00::2']);
    await expectAnswers(t, 'a', 'db-1.peers', ['192.168.0.1']);
    await expectAnswers(t, 'aaaa', 'db-2.peers', ['fd00::2']);
    const targets = [1, 2].map((n) => `8080 db-${n}.peers.${t.name}.svc.cluster.local`);
    await expectAnswers(t, 'srv', '_http._tcp.peers', targets);
    await t.outlastGrace();
    await Promise.all([t.expectWarnings('peers'), t.expectWarnings('web')]);
  });

  test('a pod with a dead link leaves DNS, and returns with the link', async () => {
    await old.report(1, [{ state: 'no-carrier' }]);
    await expectAnswers(old, 'a', 'peers', ['192.168.0.2']);
    await old.report(1, [{ state: 'up' }]);
    await expectAnswers(old, 'a', 'peers', SECONDARY);
  });

  test("Endpoints follow the pods with none ready, and Kubernetes' controllers come to rest", async () => {
    const t = await statefulSet();
    await t.pod(3, { ready: false });
    await expectEndpoints(t, 'web', [], [...PRIMARY, '10.244.0.3']);
    await t.setReady(3, true);
    await t.delete('pods', 'p1');
    await expectEndpoints(t, 'web', [], ['10.244.0.2', '10.244.0.3']);
    // Nothing says when Kubernetes' controllers have emptied their queues. In a loop they would never be quiet.
    await eventually(async () => {
      const before = await updates();
      await t.outlastGrace();
      await t.outlastGrace();
      expect(await updates()).toBe(before);
    });
  });

  test('the largest slices and Endpoints are within what a policy may cost', async () => {
    const ips = Array.from({ length: 1000 }, (_, index) => `10.244.${index >> 7}.${(index & 127) + 1}`);
    const labels = {
      [PROXY_LABEL]: 'multus-proxy',
      [MANAGED_BY]: KUBERNETES,
      'endpoints.kubernetes.io/managed-by': 'endpoint-controller',
    };
    const attempt = (plural, fields) =>
      api.request('POST', `${old.path(plural)}?dryRun=All`, {
        metadata: { name: 'large', labels },
        ...fields,
      });
    const { endpoints } = await attempt('endpointslices', {
      addressType: 'IPv4',
      endpoints: ips.map((ip) => ({ addresses: [ip] })),
    });
    expect(endpoints.filter(({ conditions }) => conditions.ready === false)).toHaveLength(1000);
    const addresses = ips.map((ip, index) => ({ ip, targetRef: { kind: 'Pod', name: `p${index}` } }));
    const { subsets } = await attempt('endpoints', { subsets: [{ addresses, ports: [{ port: 80 }] }] });
    expect([subsets[0].addresses, subsets[0].notReadyAddresses]).toEqual([undefined, addresses]);
  });

  test("other Services and users' own Endpoints are untouched, and one that opts out is ready again", async () => {
    const t = await statefulSet();
    await t.service('plain', { labels: { [PROXY_LABEL]: undefined } });
    await Promise.all([expectReadiness(t, 'plain', [true, true]), expectEndpoints(t, 'plain', PRIMARY, [])]);

    await expectReadiness(t, 'web', [false, false]);
    await t.patch('services', 'web', { metadata: { labels: null } });
    await Promise.all([expectReadiness(t, 'web', [true, true]), expectEndpoints(t, 'web', PRIMARY, [])]);

    const labels = {
      [PROXY_LABEL]: 'multus-proxy',
      'endpoints.kubernetes.io/managed-by': 'endpoint-controller',
    };
    const subsets = [{ addresses: [{ ip: '192.168.9.9' }], ports: [{ port: 80 }] }];
    expect(await t.create('endpoints', { metadata: { name: 'own', labels }, subsets })).toMatchObject({
      subsets,
    });
  });
});
