import * as fs from 'node:fs';
import { join } from 'node:path';
import { AgentReport } from '../../../src/model/api/agent-lease';
import { nodePath } from '../../../src/state/snapshot';
import { startControlPlane } from '../../lab/control-plane';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';

let api, node, configs, flags;
const own = () => join(configs, '00-byway.conflist');
const setPrimary = (type, name = 'cluster') =>
  fs.writeFileSync(
    join(configs, '10-primary.conf'),
    JSON.stringify({ cniVersion: '1.0.0', name, ...node.plugin(type) }),
  );
const reports = async () =>
  (await api.get('/apis/coordination.k8s.io/v1/namespaces/byway-system/leases/agent-n1')).metadata
    .annotations;
const isReady = () =>
  node.fetch('/readyz').then(
    () => true,
    () => false,
  );

function daemonPod(name, daemonSet, hostNetwork, command = undefined) {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: daemonSet, uid: name }];
  const spec = { nodeName: 'n1', hostNetwork, containers: [{ name: 'main', image: 'none', command }] };
  return api.request('POST', '/api/v1/namespaces/default/pods', {
    metadata: { name, ownerReferences },
    spec,
  });
}

beforeAll(async () => {
  api = await startControlPlane({ controllerManager: false });
  node = await AgentNode.prepare(api);
  configs = join(node.directory, 'net.d');
  fs.mkdirSync(configs);
  flags = ['--install', '--cni-conf-dir', configs, '--cni-bin-dir', join(node.directory, 'bin')];
});
afterAll(() => api?.stop());

test('the conflist appears only after the snapshot, and the agent is Ready only after both', async () => {
  setPrimary('calico');
  await api.stopApiServer();
  await node.launchAgent(...flags);
  await node.agent.waitUntil(() => node.fetch('/healthz'));
  expect([await isReady(), fs.existsSync(own())]).toEqual([false, false]);

  await api.startApiServer();
  await eventually(() => fs.existsSync(own()), { intervalMs: 5 });
  expect(fs.existsSync(nodePath(node.layout))).toBe(true);
  await node.agent.waitUntil(isReady);
  await eventually(async () => expect((await reports())[AgentReport.Placement]).toBe('conflist'));
});

test('it reports what would hold up an uninstaller: paths that have changed, and a config that calls Byway', async () => {
  const theirs = join(configs, '20-theirs.conflist');
  fs.writeFileSync(theirs, fs.readFileSync(own()));
  await eventually(async () =>
    expect((await reports())[AgentReport.OthersConfigs]).toBe(JSON.stringify([theirs])),
  );
  expect(await reports()).not.toHaveProperty([AgentReport.WrongPaths]);
  fs.rmSync(theirs);

  await node.agent.stop();
  await node.launchAgent(...flags, '--cni-conf-dir', join(node.directory, 'absent'));
  await eventually(async () =>
    expect((await reports())[AgentReport.WrongPaths]).toContain(`and ${configs}, not in`),
  );
  expect(await reports()).not.toHaveProperty([AgentReport.OthersConfigs]);
});

test("an agent that can't reach the API server still follows the primary", async () => {
  await node.agent.stop();
  await api.stopApiServer();
  setPrimary('calico', 'after-boot');
  await node.launchAgent(...flags);
  await eventually(() => expect(fs.readFileSync(own(), 'utf8')).toContain('after-boot'));
  expect(await isReady()).toBe(false);
  await api.startApiServer();
  await node.agent.waitUntil(isReady);
});

test('under an exclusive Cilium it withdraws, names the setting and is not Ready', async () => {
  const settings = { metadata: { name: 'cilium-config' }, data: { 'cni-exclusive': 'true' } };
  await api.request('POST', '/api/v1/namespaces/kube-system/configmaps', settings);
  setPrimary('cilium-cni');
  await eventually(async () =>
    expect((await reports())[AgentReport.InstallProblem]).toContain('cni.exclusive=false'),
  );
  expect([await isReady(), fs.existsSync(own()), await node.metric('plugin_in_place')]).toEqual([
    false,
    false,
    0,
  ]);

  setPrimary('calico');
  await eventually(async () => expect((await reports())[AgentReport.InstallProblem]).toBeUndefined());
  expect([await isReady(), fs.existsSync(own()), await node.metric('plugin_in_place')]).toEqual([
    true,
    true,
    1,
  ]);
});

test("it gives way to Multus's pod before Multus's file is there, but not to a namesake", async () => {
  await daemonPod('tenant', 'kube-multus-ds', false, ['/bin/multus-daemon']);
  await daemonPod('proxy', 'multus-proxy-ds-amd64', true);
  await node.startAgent(...flags);
  expect(fs.existsSync(own())).toBe(true);

  await daemonPod('multus', 'secondary-networks', true, ['/usr/src/multus-cni/bin/multus-daemon']);
  await eventually(async () => expect((await reports())[AgentReport.Placement]).toBe('none'));
  expect([await isReady(), fs.readdirSync(configs)]).toEqual([true, ['10-primary.conf']]);

  fs.writeFileSync(join(configs, '00-multus.conf'), JSON.stringify({ type: 'multus-shim' }));
  await eventually(async () => expect((await reports())[AgentReport.Multus]).toBe('thick'));
});

test("it reports a plugin directory without Byway's executable, whatever the placement", async () => {
  expect(await reports()).not.toHaveProperty([AgentReport.NoBinary]);
  await node.agent.stop();
  fs.rmSync(join(node.directory, 'bin/byway'));
  await node.startAgent(...flags, '--placement', 'none');
  await eventually(async () => expect(await reports()).toHaveProperty([AgentReport.NoBinary]));
});
