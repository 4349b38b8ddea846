import { startApiProxy } from '../../support/api-proxy';
import { metric } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { startEnv } from './env';

const OLD = 'multus-endpointslice-controller.npwg.k8s.io';

let env, api;
beforeAll(async () => {
  env = await startEnv();
  api = env.api;
});
afterAll(() => env?.stop());

test("multus-service's Lease is read only while it has slices, which stay until it has been", async () => {
  const aboutLease = /kube-system|multus-service/;
  const proxy = await startApiProxy(api);
  await proxy.answer(aboutLease, 403);
  const controller = await env.startController({}, proxy.kubeconfig);
  const rounds = (queue) => metric(controller, 'byway_sync_duration_seconds_count', { queue });
  try {
    const t = await env.tenant();
    await t.pod(1);
    await t.service('web');
    await t.foreignSlice('web-other', 'web', 'example.com');
    await t.expectAddresses('web', ['192.168.0.1']);
    await t.outlastGrace();
    expect(await proxy.hits()).toBe(0);
    // Only a round sets a timer.
    expect(await rounds('endpoints')).toBeGreaterThan(0);
    expect([await rounds('migration'), await rounds('migration-events')]).toEqual([0, 0]);

    // Twice, as what was read for the first slice says nothing of the time of the second.
    for (const name of ['web-multus-first', 'web-multus-second']) {
      await t.foreignSlice(name, 'web', OLD);
      await eventually(async () => expect(await proxy.hits()).toBeGreaterThan(1));
      expect(await t.slices('web', OLD)).toHaveLength(1);
      await proxy.mend();
      await t.expectNoSlices('web', OLD);
      await t.outlastGrace();

      // This cuts a watch that is still open, whose next attempt would count.
      await proxy.answer(aboutLease, 403);
      await t.outlastGrace();
      expect(await proxy.hits()).toBe(0);
    }
  } finally {
    await controller.stop();
  }
});

test("multus-service's slices go once its Lease has lapsed, where ours stand in for them", async () => {
  await env.startController();
  const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
  const name = 'multus-service-controller';
  const renew = (leaseDurationSeconds) =>
    api.request('PATCH', `${leases}/${name}`, {
      spec: { leaseDurationSeconds, renewTime: new Date().toISOString().replace('Z', '000Z') },
    });
  await api.request('POST', leases, {
    metadata: { name },
    spec: { holderIdentity: 'old', leaseDurationSeconds: 600 },
  });
  await renew(600);
  const t = await env.tenant();
  await t.pod(1);
  await t.service('web');
  await t.service('manual', { selector: undefined });
  await t.foreignSlice('manual-multus-abcde', 'manual', OLD);
  await t.foreignSlice('web-multus-abcde', 'web', OLD);
  await t.expectAddresses('web', ['192.168.0.1']);
  await t.expectWarnings('web', 'MultusServiceRunning');
  expect(await t.slices('web', OLD)).toHaveLength(1);

  await renew(1);
  await t.expectNoSlices('web', OLD);
  expect(await t.slices('manual', OLD)).toHaveLength(1);
});
