import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SharedCrds } from '../../../src/controller/networks/shared-crds';
import { Resources } from '../../../src/kube/resources';
import { background, metric, testDaemon } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { NETWORK, startEnv } from './env';

const PATH = '/apis/byway.dev/v1alpha1/podnetworks';

let env, api;
beforeAll(async () => {
  env = await startEnv();
  api = env.api;
  await eventually(() => api.get(PATH));
  await env.startController();
});
afterAll(() => env?.stop());

const podNetwork = (name, spec) =>
  api.request('POST', PATH, {
    apiVersion: 'byway.dev/v1alpha1',
    kind: 'PodNetwork',
    metadata: { name },
    spec,
  });
const label = (tenant, labels) =>
  api.request('PATCH', `/api/v1/namespaces/${tenant.name}`, { metadata: { labels } });
const expectStatus = (name, expected) =>
  eventually(async () => {
    const { metadata, status } = await api.get(`${PATH}/${name}`);
    const conditions = status.conditions.map((each) => [each.type, `${each.status} ${each.reason}`]);
    expect({ ...status, ...Object.fromEntries(conditions) }).toMatchObject(expected);
    expect(status.conditions.map((each) => each.observedGeneration)).toEqual([
      metadata.generation,
      metadata.generation,
    ]);
  });

describe('a PodNetwork', () => {
  test.concurrent('joins attachments, counts their users and outlasts them', async () => {
    const [a, b] = [await env.tenant(), await env.tenant()];
    await a.service('web', { annotations: { [NETWORK]: `${b.name}/net` } });
    await a.pod(1);
    await a.expectAddresses('web', []);
    await podNetwork('joined', { attachments: [`${a.name}/net`, `${b.name}/net`] });
    await a.expectAddresses('web', ['192.168.0.1']);
    await b.pod(2, { links: [a, b].map(({ name }) => ({ name: `${name}/net` })) });
    await expectStatus('joined', {
      pods: 2,
      services: 1,
      Ready: 'True AttachmentsFound',
      InUse: 'True HasPodsOrServices',
    });

    await api.request('DELETE', `${PATH}/joined`);
    await b.delete('pods', 'p2');
    await expectStatus('joined', { pods: 1, services: 1 });
    await a.expectAddresses('web', ['192.168.0.1']);
    await a.delete('pods', 'p1');
    await expectStatus('joined', { pods: 0, services: 1 });
    await a.delete('services', 'web');
    await eventually(() => expect(api.get(`${PATH}/joined`)).rejects.toMatchObject({ status: 404 }));
  });

  test.concurrent('takes a wildcard attachment only from the namespaces that it selects', async () => {
    const [trusted, stranger] = [await env.tenant({ storage: 'yes' }), await env.tenant()];
    await podNetwork('wild', {
      attachments: ['*/storage'],
      attachmentNamespaceSelector: { matchLabels: { storage: 'yes' } },
    });
    await stranger.attachment('storage');
    await expectStatus('wild', { Ready: 'False AttachmentNotFound', InUse: 'False Unused' });
    await trusted.attachment('storage');
    await stranger.pod(1, { links: [{ name: 'storage', ips: ['192.168.0.1'] }] });
    await stranger.service('web', { annotations: { [NETWORK]: `${trusted.name}/storage` } });
    await expectStatus('wild', { Ready: 'True AttachmentsFound', pods: 0, services: 1 });
    await stranger.expectAddresses('web', []);
    await label(stranger, { storage: 'yes' });
    await stranger.expectAddresses('web', ['192.168.0.1']);
  });

  test.concurrent('decides who may publish', async () => {
    const t = await env.tenant();
    await podNetwork('closed', {
      attachments: [`${t.name}/net`],
      serviceNamespaceSelector: { matchExpressions: [{ key: 'publisher', operator: 'Exists' }] },
    });
    await t.pod(1);
    await t.service('web');
    expect(await t.expectWarnings('web', 'NetworkNotAllowed')).toContain('PodNetwork closed');
    await Promise.all([t.expectNoSlices('web'), expectStatus('closed', { services: 0 })]);
    await label(t, { publisher: 'yes' });
    await Promise.all([t.expectAddresses('web', ['192.168.0.1']), expectStatus('closed', { services: 1 })]);
    await label(t, { publisher: null });
    await t.expectNoSlices('web');
  });

  test.concurrent('yields an attachment to an older one, until that lets go', async () => {
    const t = await env.tenant();
    await t.pod(1);
    await podNetwork('first', { attachments: [`${t.name}/net`] });
    await podNetwork('second', { attachments: [`${t.name}/net`] });
    await expectStatus('first', { Ready: 'True AttachmentsFound', pods: 1 });
    await expectStatus('second', { Ready: 'False AttachmentConflict', pods: 0 });
    await eventually(async () => {
      const { items } = await api.get(
        '/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=second',
      );
      expect(items).toMatchObject([
        { reason: 'AttachmentConflict', message: expect.stringContaining('PodNetwork first') },
      ]);
    });
    await api.request('PATCH', `${PATH}/first`, { spec: { attachments: ['nowhere/net'] } });
    await expectStatus('second', { Ready: 'True AttachmentsFound', pods: 1 });
  });

  test.concurrent.each([
    [{ attachments: [] }, 'at least 1'],
    [{ attachments: ['storage'] }, 'namespace/name'],
    [{ attachments: ['*/storage'] }, 'needs attachmentNamespaceSelector'],
    [
      {
        attachments: ['a/b'],
        serviceNamespaceSelector: { matchExpressions: [{ key: 'k', operator: 'In' }] },
      },
      'need values',
    ],
  ])('with %j is refused', async (spec, message) => {
    await expect(podNetwork('bad', spec)).rejects.toThrow(message);
  });

  test('has the same definition in the install manifest as in conf/crds', () => {
    const read = (file) => readFileSync(join(__dirname, '../../../conf', file), 'utf8');
    expect(read('byway.yaml')).toContain(read('crds/podnetworks.yaml'));
  });
});

describe('the NetworkAttachmentDefinition CRD', () => {
  const path = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
  const name = 'network-attachment-definitions.k8s.cni.cncf.io';

  test('is left alone, even if it appears between the look and the write', async () => {
    await env.tenant();
    const { spec } = await api.request('PATCH', `${path}/${name}`, {
      spec: { names: { shortNames: ['theirs'] } },
    });
    const daemon = await testDaemon(env.kubeconfig);
    daemon.client.get = async () => undefined;
    const stop = background((signal) => new SharedCrds(daemon).run(signal));
    await eventually(async () => (await metric(daemon, 'byway_sync_duration_seconds_count')) > 1);
    await stop();
    expect(daemon.logs).toEqual([]);
    expect((await api.get(`${path}/${name}`)).spec).toEqual(spec);
  });

  test('and that of policies are the only ones that the controller may create', async () => {
    const { client } = await testDaemon(env.kubeconfig);
    const other = { metadata: { name: 'others.example.com' }, spec: {} };
    await expect(client.create(Resources.definitions, other)).rejects.toMatchObject({ code: 403 });
    await expect(client.apply(Resources.definitions, other)).rejects.toMatchObject({ code: 403 });
  });
});
