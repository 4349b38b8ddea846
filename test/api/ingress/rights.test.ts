import { connect } from '../../../src/kube/client';
import { Resources } from '../../../src/kube/resources';
import { ingress, ingressClass } from '../../lab/ingress';
import { eventually } from '../../support/eventually';
import { describeWithTool } from '../../support/tools';
import { startEnv } from '../controller/env';
import { createIngressFixture, enableIngress } from './fixture';

const CONTROLLER = 'system:serviceaccount:byway-system:byway-controller';

describeWithTool('helm', 'the rights for Ingress', () => {
  let env, api, client, site, whileOff;
  /** What the controller made, by resource, as drafts of new objects. */
  const made = {};

  async function can(user, verb, what, namespace) {
    const [resource, subresource] = what.split('/');
    const { apiVersion } = Object.values(Resources).find(({ plural }) => plural === resource);
    const resourceAttributes = {
      verb,
      group: apiVersion.replace(/\/?v1$/, ''),
      resource,
      subresource,
      namespace,
    };
    const review = { spec: { user, resourceAttributes } };
    return (await api.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', review)).status
      .allowed;
  }

  beforeAll(async () => {
    env = await startEnv();
    api = env.api;
    const kinds = ['deployments', 'rolebindings', 'serviceaccounts', 'services', 'ingresses', 'secrets'];
    whileOff = await Promise.all(kinds.map((kind) => can(CONTROLLER, 'create', kind, 'default')));
    const controller = await enableIngress(env);
    site = await createIngressFixture(env);
    await site.apply('shop', ['shop.example / Prefix web']);
    await eventually(async () => expect(await site.made('poddisruptionbudgets')).toHaveLength(1));
    await controller.stop();
    for (const name of [
      'deployments',
      'roleBindings',
      'services',
      'ingresses',
      'budgets',
      'serviceAccounts',
    ]) {
      const [{ metadata, spec, roleRef, subjects }] = await site.made(Resources[name].plural);
      const { namespace, labels, annotations } = metadata;
      made[name] = {
        metadata: { namespace, name: metadata.name, labels, annotations },
        spec,
        roleRef,
        subjects,
      };
    }
    client = await connect({ kubeconfig: env.kubeconfig }, {});
    // The API server takes a moment to load each policy.
    await eventually(() =>
      expect(attemptWith('deployments', (d) => (d.spec.replicas = 9))).rejects.toThrow(
        'byway-ingress-proxies',
      ),
    );
  });
  afterAll(() => env?.stop());

  /** Creates a changed copy as a dry run. One that admission lets through fails only for its name. */
  function attemptWith(name, change) {
    const draft = structuredClone(made[name]);
    change(draft, draft.spec?.template?.spec, draft.spec?.template?.spec.containers[0]);
    return client.createDryRun(Resources[name], draft);
  }

  test('the controller has none while it is off, and reads no Secret while it is on', async () => {
    expect(whileOff).toEqual(Array(6).fill(false));
    for (const verb of ['get', 'list', 'watch', 'patch'])
      expect(await can(CONTROLLER, verb, 'secrets', site.namespace)).toBe(false);
    expect(await can(CONTROLLER, 'create', 'serviceaccounts/token', site.namespace)).toBe(false);
  });

  test('a proxy reads its own namespace and no other, and writes nothing', async () => {
    const proxy = `system:serviceaccount:${site.namespace}:${made.deployments.metadata.name}`;
    expect(await can(proxy, 'list', 'secrets', site.namespace)).toBe(true);
    for (const kind of ['secrets', 'services', 'ingresses', 'endpointslices', 'nodes'])
      expect(await can(proxy, 'list', kind, 'default')).toBe(false);
    expect(await can(proxy, 'patch', 'ingresses', site.namespace)).toBe(false);
  });

  test.each(['deployments', 'roleBindings', 'ingresses', 'budgets', 'serviceAccounts'])(
    'its own %s pass',
    (name) => expect(attemptWith(name, () => undefined)).rejects.toThrow('already exists'),
  );

  test.each([
    ['another image', 'deployments', (d, pod, traefik) => (traefik.image = 'busybox')],
    ['another command', 'deployments', (d, pod, traefik) => (traefik.command = ['sh'])],
    ["Traefik's API", 'deployments', (d, pod, traefik) => traefik.args.push('--api.insecure=true')],
    [
      'another API server',
      'deployments',
      (d, pod, traefik) => traefik.args.push('--providers.kubernetesIngress.endpoint=example.com'),
    ],
    ['a variable', 'deployments', (d, pod, traefik) => (traefik.env = [{ name: 'A', value: 'b' }])],
    [
      'a probe that runs a command',
      'deployments',
      (d, pod, traefik) => (traefik.readinessProbe = { exec: { command: ['sh'] } }),
    ],
    [
      'a capability',
      'deployments',
      (d, pod, traefik) => (traefik.securityContext.capabilities.add = ['NET_ADMIN']),
    ],
    ['a volume', 'deployments', (d, pod) => (pod.volumes = [{ name: 'root', hostPath: { path: '/' } }])],
    ["the host's network", 'deployments', (d, pod) => (pod.hostNetwork = true)],
    ['another account', 'deployments', (d, pod) => (pod.serviceAccountName = pod.serviceAccount = 'default')],
    ["another Service's label", 'deployments', (d) => (d.spec.template.metadata.labels.app = 'web')],
    ['a proxy in kube-system', 'deployments', (d) => (d.metadata.namespace = 'kube-system')],
    [
      'a binding in kube-system',
      'roleBindings',
      (b) => (b.metadata.namespace = b.subjects[0].namespace = 'kube-system'),
    ],
    [
      'a binding for itself',
      'roleBindings',
      (b) => (b.subjects = [{ kind: 'ServiceAccount', namespace: 'byway-system', name: 'byway-controller' }]),
    ],
    ['a binding without the label', 'roleBindings', (b) => (b.metadata.labels = {})],
    [
      'an Ingress of another class',
      'ingresses',
      (i) => (i.metadata.annotations['kubernetes.io/ingress.class'] = 'nginx'),
    ],
    ['an external IP', 'services', (s) => (s.spec = { externalIPs: ['192.0.2.1'], ports: [{ port: 80 }] })],
    ["a budget for others' pods", 'budgets', (b) => (b.spec.selector = {})],
  ])('the controller is refused %s', (_, name, change) =>
    expect(attemptWith(name, change)).rejects.toThrow(/ValidatingAdmissionPolicy 'byway-ingress-/),
  );

  test("the controller can't give an address to another controller's Ingress", async () => {
    await api.apply([{ ...ingressClass('nginx'), spec: { controller: 'k8s.io/ingress-nginx' } }]);
    await api.apply([ingress('theirs', 'nginx', ['- / Prefix web'])], site.namespace);
    const show = (name) =>
      client.patch(
        Resources.ingresses,
        { namespace: site.namespace, name, subresource: 'status' },
        { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } },
      );
    await eventually(() => expect(show('theirs')).rejects.toThrow('byway-ingress-classes'));
    await show('shop');
  });

  test("the controller can't store a Secret, or change or delete a tenant's objects", async () => {
    const [shop, web] = ['shop', 'web'].map((name) => ({ namespace: site.namespace, name }));
    const refused = (request) => expect(request).rejects.toThrow(/ValidatingAdmissionPolicy 'byway-ingress-/);
    await client.createDryRun(Resources.secrets, { metadata: web });
    await refused(client.create(Resources.secrets, { metadata: web }));
    await refused(client.delete(Resources.services, web));
    await refused(
      client.patch(Resources.ingresses, shop, { metadata: { labels: made.ingresses.metadata.labels } }),
    );
    await refused(
      client.patch(
        Resources.ingresses,
        { ...shop, subresource: 'status' },
        { metadata: { annotations: { a: 'b' } } },
      ),
    );
  });
});
