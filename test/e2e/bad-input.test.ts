import { Annotation } from '../../src/model/api/names';
import { attachment, pod, service } from '../lab/manifests';
import { addressesOf, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { cluster, newTenant } = useCluster();
const node = cluster.node('n1');

test.concurrent.each([
  [
    'a missing attachment',
    'data,absent',
    [/bad-\d+\/absent/, /not exist|not found|no NetworkAttachmentDefinition/],
  ],
  ['an unreadable annotation', '[{"name": "data"', [/k8s\.v1\.cni\.cncf\.io\/networks/, /JSON/]],
  ['a failing delegate', 'data,no-master', [/bad-\d+\/no-master/, /macvlan/, /Link not found/]],
  ['a delegate that is not installed', 'data,no-plugin', [/bad-\d+\/no-plugin/, /absent is not installed/]],
])('%s fails that ADD with the object and the cause, and leaves nothing', async (_, networks, patterns) => {
  const tenant = await newTenant('bad');
  await tenant.apply(
    tenant.network(),
    attachment('no-master', { ...tenant.macvlan(), master: 'absent0' }),
    attachment('no-plugin', { type: 'absent' }),
    pod('doomed', { node: node.name, networks }),
  );
  const message = await tenant.warning('doomed', 'FailedCreatePodSandBox');
  for (const pattern of patterns) expect(message).toMatch(pattern);

  // The kubelet tries again now and then, and each try holds these for a moment.
  const sandbox = /sandbox "(\w+)"/.exec(message)[1];
  expect(node.records().filter(({ containerId }) => containerId === sandbox)).toEqual([]);
  // Its address waits for the next try, for as long as the pod exists.
  await tenant.kubectl('delete', 'pod', 'doomed');
  await eventually(async () => expect(await tenant.podAddresses()).toEqual([]));
});

test.concurrent(
  'a pod starts once its missing attachment is created, and its deletion leaves nothing',
  async () => {
    const tenant = await newTenant('belated');
    await tenant.apply(pod('patient', { node: node.name }));
    await tenant.warning('patient', 'FailedCreatePodSandBox');
    await tenant.apply(tenant.network());
    const patient = await tenant.pod('patient');
    const records = () => node.records().filter((record) => record.pod?.namespace === tenant.namespace);
    expect(await tenant.podAddresses()).toEqual([await patient.address()]);
    expect(records()).toHaveLength(1);

    await tenant.kubectl('delete', 'pod', 'patient');
    await eventually(async () => expect([...(await tenant.podAddresses()), ...records()]).toEqual([]));
  },
);

test.concurrent(
  'a Service with a bad annotation, or a pod with a garbled network-status, affects no other',
  async () => {
    const tenant = await newTenant('isolated');
    await tenant.apply(
      tenant.network(),
      service('bad-name', { network: 'Not/a/name!', spec: { selector: { app: 'web' } } }),
      service('no-network', { network: 'absent', spec: { selector: { app: 'web' } } }),
      service('web'),
      pod('web-1', { app: 'web' }),
      pod('client'),
      // No agent rewrites the annotation of a pod that Byway didn't attach.
      pod('garbled', { app: 'web', networks: null }),
    );
    await tenant.pod('garbled');
    await tenant.kubectl('annotate', 'pod', 'garbled', `${Annotation.NetworkStatus}=[{"name": `);
    await tenant.warning('bad-name', 'InvalidNetworkName');
    await tenant.warning('no-network', 'NetworkNotFound');
    expect(await tenant.warning('web', 'InvalidNetworkStatus')).toContain('garbled');

    await tenant.apply(pod('web-2', { app: 'web' }));
    const backends = await Promise.all([tenant.pod('web-1'), tenant.pod('web-2')]);
    await untilReaches(await tenant.pod('client'), await tenant.vip('web'), await addressesOf(backends));
  },
);
