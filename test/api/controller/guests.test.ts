/** KubeVirt's guests, and pods with late addresses, from the API server to the slices and the command line. */
import { connect } from '../../../src/kube/client';
import { Resources } from '../../../src/kube/resources';
import { background } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { createInstance, define, INSTANCES, readyCondition } from '../../support/kubevirt';
import { startCliEnv } from '../cli/env';
import { MANAGED_BY, NETWORK } from './env';

const BYWAY = '/apis/byway.dev/v1alpha1';
const RECORDS = '/api/v1/namespaces/byway-system/configmaps?labelSelector=byway.dev/address-records';

let env, api, controller, undefine;
beforeAll(async () => {
  env = await startCliEnv();
  ({ api, controller } = env);
});
afterAll(() => env?.stop());

const it = (name, scenario) => test.concurrent(name, async () => scenario(await env.tenant()));
const own = (kind, name, spec) => ({ apiVersion: 'byway.dev/v1alpha1', kind, metadata: { name }, spec });
const complaints = () => controller.logs.filter(({ level }) => ['warn', 'error', 40, 50].includes(level));

/** An instance `vm<n>` with its launcher `p<n>`, which the Service `app` selects. */
async function machine(t, n, { network = `${t.name}/net`, app = 'web', given = undefined } = {}) {
  const spec = {
    networks: [
      { name: 'data', multus: { networkName: network } },
      { name: 'default', pod: {} },
    ],
  };
  const instance = await createInstance(api, t.name, `vm${n}`, spec);
  const launch = (number, ips, options = {}) =>
    t.pod(number, {
      ...instance.launcher,
      labels: { app, ...instance.launcher.labels },
      links: [{ name: network, interface: 'net1', ips }],
      ...options,
    });
  await launch(n, given);
  return { ...instance, launch };
}

const endpointsIn = (slices) => slices.flatMap(({ endpoints }) => endpoints ?? []);
const expectEndpoint = (t, expected) =>
  eventually(async () => expect(endpointsIn(await t.slices('web'))).toMatchObject([expected]));
const refusal = (t, service, pattern) =>
  eventually(async () => {
    const events = (await t.warnings(service)).filter(({ reason }) => reason === 'AddressRefused');
    const messages = events.map(({ message }) => message);
    expect(messages).toContainEqual(expect.stringMatching(pattern));
    return messages.find((message) => pattern.test(message));
  });
const problemsIn = ({ steps }) => steps.flatMap(({ problems }) => problems.map(({ reason }) => reason));

test('without the CRD a launcher is a pod like any other, and the CRD may come later', async () => {
  const t = await env.tenant();
  await t.service('web');
  await t.pod(1, { labels: { app: 'web', 'kubevirt.io/created-by': 'nobody' } });
  await env.observe(t, 1);
  await t.expectAddresses('web', ['192.168.0.1']);
  expect(await env.report(['explain', 'web', '-n', t.name])).toMatchObject({ code: 0 });

  undefine = await define(api, INSTANCES);
  await (await machine(t, 2)).report(['192.168.9.2']);
  await t.expectAddresses('web', ['192.168.0.1', '192.168.9.2']);
  expect(complaints()).toEqual([]);
});

describe('a guest', () => {
  it('is one endpoint in each family, with its ports and name, and follows its readiness and link', async (t) => {
    const vm = await machine(t, 1);
    await t.service('web');
    expect(await t.expectWarnings('web', 'GuestsWithoutAddress')).toMatch(/vm1.*qemu-guest-agent/);
    await vm.report(['169.254.0.1', '192.168.9.1', '192.168.9.2', 'fe80::1', 'fd09::1']);
    await expectEndpoint(t, {
      addresses: ['192.168.9.1'],
      conditions: { ready: true },
      targetRef: { name: 'p1' },
    });
    await t.service('both', { clusterIP: 'None', ipFamilyPolicy: 'RequireDualStack' });
    await t.expectAddresses('both', ['192.168.9.1', 'fd09::1']);

    const paused = { conditions: [{ type: 'Paused', status: 'True' }] };
    for (const status of [readyCondition(false), paused]) {
      await vm.setStatus(status);
      await expectEndpoint(t, { conditions: { ready: false, serving: false } });
      await vm.setStatus(readyCondition(true));
      await expectEndpoint(t, { conditions: { ready: true } });
    }
    await vm.report(['192.168.9.1'], { linkState: 'down' });
    await t.expectAddresses('web', []);
    await vm.report(['192.168.9.3']);
    await t.expectAddresses('web', ['192.168.9.3']);
    await vm.setStatus({ phase: 'Succeeded' });
    await t.expectAddresses('web', []);
  });

  it('stays ready at its address in every version of the slice as it migrates to a launcher with another', async (t) => {
    await t.attachment(
      'ranged',
      '{"type": "bridge", "ipam": {"type": "host-local", "subnet": "192.168.7.0/24"}}',
    );
    await t.service('web', { annotations: { [NETWORK]: 'ranged' } });
    const vm = await machine(t, 1, { network: `${t.name}/ranged`, given: ['192.168.7.5'] });
    await vm.report(['192.168.7.5']);
    const [{ metadata }] = await t.expectAddresses('web', ['192.168.7.5']);
    const client = await connect({ kubeconfig: api.kubeconfig }, {});
    const versions = [];
    const options = {
      namespace: t.name,
      labelSelector: `${MANAGED_BY}=byway.dev`,
      resourceVersion: metadata.resourceVersion,
      timeoutSeconds: 100,
      idleTimeoutMs: 100_000,
    };
    const record = ({ type, object }) => type !== 'BOOKMARK' && versions.push(object.endpoints);
    const stop = background((signal) =>
      client.watch(Resources.slices, options, record, signal).catch(() => {}),
    );

    await vm.launch(2, ['192.168.7.6'], { ready: false, spec: { nodeName: 'n2' } });
    await t.setReady(1, false);
    await vm.setStatus(readyCondition(false));
    await t.patch('pods', 'p1/status', { status: { phase: 'Succeeded' } });
    await vm.setStatus({ nodeName: 'n2' });
    await vm.report(['192.168.7.6']);
    expect(await t.expectWarnings('web', 'GuestAddressNotReserved')).toContain('allowPersistentIPs');
    expect(problemsIn(await env.report(['explain', 'web', '-n', t.name]))).toEqual([
      'GuestAddressNotReserved',
    ]);
    await t.setReady(2, true);
    await vm.setStatus(readyCondition(true));
    await eventually(() => versions.length > 0);
    await stop();
    expect(versions).toMatchObject([
      [{ addresses: ['192.168.7.5'], conditions: { ready: true }, nodeName: 'n2' }],
    ]);

    // IPAM gives the address to a new pod.
    await t.pod(3, {
      labels: {},
      links: [{ name: `${t.name}/ranged`, interface: 'net1', ips: ['192.168.7.5'] }],
    });
    await t.report(3, [{ attachment: `${t.name}/ranged`, state: 'up', addresses: ['192.168.7.5'] }]);
    await t.expectAddresses('web', ['192.168.7.6']);
  });

  it("is refused every address that is another's, as is a pod with NET_ADMIN, and explain says the same", async (t) => {
    const network = `${t.name}/ranged`;
    const ipam = { type: 'byway', range: '192.168.8.0/26', gateway: '192.168.8.1', network_name: t.name };
    const open = { annotations: { 'byway.dev/allowed-namespaces': '*' } };
    await t.attachment('ranged', JSON.stringify({ type: 'bridge', ipam }), open);
    const stranger = await env.tenant({}, 'secretive');
    const reservedFor = { kind: 'IPAMClaim', namespace: stranger.name, name: 'kept' };
    const holders = [
      {
        node: 'n1',
        namespace: stranger.name,
        pod: 'p7',
        uid: 'u',
        interface: 'net1',
        since: new Date().toISOString(),
      },
    ];
    await Promise.all([
      t.service('web', { annotations: { [NETWORK]: network } }),
      t.service('late', { annotations: { [NETWORK]: network }, selector: { app: 'late' } }),
      stranger.pod(7, { links: [{ name: network, ips: ['192.168.8.77'] }] }),
      t.pod(2, { labels: { app: 'late' }, links: [{ name: network, interface: 'net1' }] }),
      api.request(
        'POST',
        `${BYWAY}/addresspools`,
        own('AddressPool', t.name, { network, cidrs: ['192.168.8.128/26'] }),
      ),
      api.request(
        'POST',
        `${BYWAY}/podaddresses`,
        own('PodAddress', `192.168.8.9.${t.name}`, { address: '192.168.8.9/26', holders, reservedFor }),
      ),
      api.request('PATCH', '/api/v1/nodes/n2/status', {
        status: { addresses: [{ type: 'InternalIP', address: '10.10.0.2' }] },
      }),
    ]);
    const vm = await machine(t, 1, { network });
    const causes = {
      '192.168.8.77': /has it too/,
      '192.168.8.9': /IPAM has given it to another/,
      '192.168.8.20': /range of the network's IPAM/,
      '192.168.8.130': /load balancers/,
      '192.168.8.1': /router's/,
      '10.96.0.99': /ClusterIPs/,
      '10.10.0.2': /a node's/,
    };
    const addresses = [...Object.keys(causes), '10.244.0.7'];
    await vm.report([...addresses, '192.168.8.100']);
    await t.report(2, [{ attachment: network, state: 'up', addresses }]);
    for (const service of ['web', 'late'])
      for (const [address, cause] of Object.entries(causes)) {
        const message = await refusal(t, service, cause);
        expect(message).toContain(`reports ${address} on`);
        expect(message).not.toMatch(/secretive|p7|kept/);
      }
    await t.expectAddresses('web', ['192.168.8.100']);
    await t.expectAddresses('late', []);
    expect(new Set((await t.warnings('late')).map(({ reason }) => reason))).toEqual(
      new Set(['AddressRefused']),
    );

    const kindsAt = async (address) =>
      (await env.report(['explain', address])).findings.map(({ kind }) => kind);
    expect(await kindsAt('192.168.8.100')).toEqual(['guest']);
    expect(await kindsAt('192.168.8.20')).toEqual(['pod', 'refused']);

    const reader = await env.reader(t.name, ['*']);
    for (const kubeconfig of [undefined, reader]) {
      const web = await env.report(['explain', 'web', '-n', t.name], kubeconfig);
      expect(new Set(problemsIn(web))).toEqual(new Set(['AddressRefused']));
      expect(web.paths[0].backends).toMatchObject([{ address: '192.168.8.100' }]);
      expect(await env.report(['explain', 'late', '-n', t.name], kubeconfig)).toMatchObject({
        failure: { reason: 'AddressRefused' },
      });
    }
  });

  it('is explained as a backend, also to one who may not read instances', async (t) => {
    await t.service('web');
    await (await machine(t, 1)).report(['192.168.9.1']);
    await env.observe(t, 1, { state: 'bridged', addresses: [] });
    await t.expectAddresses('web', ['192.168.9.1']);
    for (const kubeconfig of [undefined, await env.reader(t.name, ['pods', 'services', 'endpointslices'])]) {
      const report = await env.report(['explain', 'web', '-n', t.name], kubeconfig);
      expect([report.code, problemsIn(report)]).toEqual([0, []]);
    }
    expect(await env.report(['explain', 'pod/p1', '-n', t.name])).toMatchObject({
      networks: [{ addresses: ['192.168.9.1'] }],
      backs: [{ state: 'ready' }],
    });
    await t.patch('services', 'web', {
      spec: { externalIPs: ['192.168.9.200'], externalTrafficPolicy: 'Local' },
    });
    await eventually(async () =>
      expect((await t.warnings('web')).map(({ reason }) => reason)).toContain('ClientAddressNotKept'),
    );
  });
});

test('a later claimant never displaces the first, also across a restart, and has the address once that has gone', async () => {
  const [a, b] = [await env.tenant(), await env.tenant()];
  const network = `${a.name}/net`;
  const [older, first] = [await machine(b, 1, { network }), await machine(a, 2)];
  await b.service('web', { annotations: { [NETWORK]: network } });
  // No Service selects it yet.
  await first.report(['192.168.9.1']);
  await eventually(async () => expect(JSON.stringify(await api.get(RECORDS))).toContain(network));
  await controller.stop();
  await older.report(['192.168.9.1']);
  await b.pod(3, { labels: {}, links: [{ name: network, ips: ['192.168.9.1'] }] });
  await a.service('web');
  controller = await env.startController();

  await a.expectAddresses('web', ['192.168.9.1']);
  await refusal(b, 'web', /another namespace has it too/);
  await b.expectAddresses('web', []);
  await Promise.all([first.delete(), b.delete('pods', 'p3')]);
  await b.expectAddresses('web', ['192.168.9.1']);
  await a.expectAddresses('web', []);

  await undefine();
  await b.expectAddresses('web', []);
  await eventually(async () =>
    expect((await api.get(RECORDS)).items.flatMap(({ data }) => Object.keys(data ?? {}))).toEqual([]),
  );
  expect([complaints(), controller.readiness.unmet()]).toEqual([[], []]);
});
