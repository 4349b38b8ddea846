/** Pods that Multus attached, on a node whose runtime keeps no cache of results. */
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { policiesPath } from '../../../src/state/policy-snapshot';
import { recordPath } from '../../../src/state/records';
import { networkPath } from '../../../src/state/snapshot';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, policy, service } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';

let api, node, vip;
beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  await api.apply([attachment('data', node.macvlan), service('web', { spec: { selector: undefined } })]);
  vip = (await api.get('/api/v1/namespaces/default/services/web')).spec.clusterIP;
  await node.startAgent();
});
afterAll(() => api?.stop());

const statusOf = (address) => [
  { name: 'cluster', interface: 'eth0', ips: [address], default: true },
  { name: 'default/data', interface: 'net1', ips: ['172.30.0.2'] },
];

/** A namespace with a primary address and `net1`. */
async function running(address) {
  const pod = await node.sandbox();
  await pod.run(`ip link add eth0 up type veth peer name net1; ip link set net1 up
    ip address add ${address}/24 dev eth0; ip address add 172.30.0.2/24 dev net1`);
  return pod;
}

const untilProgrammed = (pod) =>
  eventually(async () => expect(await pod.programmed(vip)).toEqual({ rules: true, route: true }));

test('a pod is found by its address, unless another namespace holds that too', async () => {
  const [victim, thief] = [await running('10.244.1.5'), await running('10.244.1.5')];
  await node.podObject('victim', { address: '10.244.1.5', networks: 'data', status: statusOf('10.244.1.5') });
  await eventually(async () => expect(await node.warnings('victim')).toEqual(['SandboxAmbiguous']));
  expect(node.records()).toEqual([]);

  await thief.run('ip address flush dev eth0');
  await untilProgrammed(victim);
  expect(await thief.programmed(vip)).toEqual({ rules: false, route: false });
});

test('a pod whose record is collected while it lives is adopted again', async () => {
  const pod = await running('10.244.1.9');
  await node.podObject('again', { address: '10.244.1.9', status: statusOf('10.244.1.9') });
  await untilProgrammed(pod);
  const recordOf = () => node.records().find((record) => record.pod.name === 'again');
  rmSync(recordPath(node.layout, recordOf()));
  await eventually(() => expect(recordOf()).toMatchObject({ origin: 'adopted' }));
});

test("neither a forged network-status nor the host's own address chooses a namespace", async () => {
  const bystander = await running('10.244.1.6');
  await node.podObject('forger', { address: '10.244.1.99', status: statusOf('10.244.1.6') });
  await node.podObject('hostlike', { address: '10.10.0.1', status: statusOf('10.10.0.1') });
  // Pods are taken in turn, so by the time that this one is programmed those two have been judged.
  const last = await running('10.244.1.7');
  await node.podObject('last', { address: '10.244.1.7', status: statusOf('10.244.1.7') });
  await untilProgrammed(last);
  expect(await bystander.programmed(vip)).toEqual({ rules: false, route: false });
  expect(await node.site.run(['nft', 'list', 'tables'])).toBe('');
});

test("a record that the plugin made in Multus's auxiliary chain with the agent down is completed", async () => {
  const pod = await running('10.244.1.8');
  await node.agent.stop();
  const { metadata } = await node.podObject('aux', { address: '10.244.1.8', status: statusOf('10.244.1.8') });
  const env = {
    CNI_IFNAME: 'net2',
    CNI_ARGS: `K8S_POD_NAMESPACE=default;K8S_POD_NAME=aux;K8S_POD_UID=${metadata.uid}`,
  };
  const config = { attach: false, runtimeConfig: undefined };
  expect(await pod.call('ADD', config, env)).toMatchObject({ code: 0 });
  expect(await pod.programmed(vip)).toEqual({ rules: false, route: false });

  await node.startAgent();
  await untilProgrammed(pod);
  const records = () => node.records().filter((record) => record.pod.name === 'aux');
  expect(records()).toMatchObject([{ containerId: pod.id, origin: 'observed', links: [{ ifname: 'net1' }] }]);
  await pod.call('DEL', config, env);
  await api.request('DELETE', '/api/v1/namespaces/default/pods/aux');
  await pod.destroy();
  await eventually(() => records().length === 0);
});

test('an uninstaller waits for adopted pods only while they have a Service or a policy', async () => {
  const pod = await running('10.244.1.10');
  await node.podObject('kept', { address: '10.244.1.10', status: statusOf('10.244.1.10') });
  await untilProgrammed(pod);
  const configs = join(node.directory, 'net.d');
  mkdirSync(configs);
  writeFileSync(join(configs, '10-lab.conf'), JSON.stringify({ name: 'lab', ...node.plugin('primary') }));
  const paths = ['--cni-bin-dir', join(node.directory, 'bin'), '--cni-conf-dir', configs];
  const uninstall = async () => {
    await node.agent.stop();
    return node.site.attempt([EXECUTABLE, 'uninstall', ...paths, '--state-dir', node.stateDir]);
  };
  expect(await uninstall()).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('waiting for pod default/kept to end'),
  });
  expect(await pod.programmed(vip)).toEqual({ rules: true, route: true });

  await api.request('DELETE', '/api/v1/namespaces/default/services/web');
  await api.apply([policy('deny', { network: 'data', podSelector: {} })]);
  await node.startAgent();
  await eventually(() => !readFileSync(networkPath(node.layout, 'default/data'), 'utf8').includes('web'));
  await eventually(async () => expect(await pod.run('nft list tables')).toContain('byway-policy'));
  expect(await uninstall()).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('waiting for pod default/kept to end'),
  });
  expect(await pod.run('nft list tables')).toContain('byway-policy');

  await api.request('DELETE', '/apis/k8s.cni.cncf.io/v1beta1/namespaces/default/multi-networkpolicies/deny');
  await node.startAgent();
  await eventually(() => !existsSync(policiesPath(node.layout, 'default')));
  expect(await uninstall()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('forgot pod default/kept'),
  });
  expect(await pod.run('nft list tables; ip -brief address show net1')).toMatch(/^net1.* 172\.30\.0\.2/);
});
