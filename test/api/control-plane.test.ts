import { run } from '../lab/command';
import { startControlPlane } from '../lab/control-plane';

let api;
beforeAll(async () => {
  api = await startControlPlane({ apiServerFlags: ['--watch-cache=false'] });
});
afterAll(() => api?.stop());

test("a service account's kubeconfig carries the node that its token is bound to", async () => {
  await api.apply([
    { apiVersion: 'v1', kind: 'Node', metadata: { name: 'n1' } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'robot' } },
  ]);
  const kubeconfig = await api.kubeconfigFor('default', 'robot', { node: 'n1' });
  const whoami = ['auth', 'whoami', '-o', 'json', '--cache-dir', api.directory];
  expect(
    JSON.parse(await run(['kubectl', '--kubeconfig', kubeconfig, ...whoami])).status.userInfo,
  ).toMatchObject({
    username: 'system:serviceaccount:default:robot',
    extra: { 'authentication.kubernetes.io/node-name': ['n1'] },
  });
});

test('objects outlive the API server, and their history ends at a compaction', async () => {
  const path = '/api/v1/namespaces/default/configmaps';
  const { metadata } = await api.request('POST', path, { metadata: { name: 'kept' } });
  await api.stopApiServer();
  await expect(api.get(path)).rejects.toMatchObject({ code: 'ECONNRESET' });
  await api.compactEtcd();
  await api.startApiServer();

  expect((await api.get(`${path}/kept`)).metadata.uid).toBe(metadata.uid);
  const past = `${path}?resourceVersion=${metadata.resourceVersion}&resourceVersionMatch=Exact`;
  await expect(api.get(past)).rejects.toMatchObject({ status: 410 });
});
