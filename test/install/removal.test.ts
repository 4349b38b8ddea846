/** Installing and removing Byway in one command each, with Helm and with the manifest. The tests run in order. */
import * as fs from 'node:fs';
import { CHART } from '../../build/chart';
import { IMAGE_ARCHIVE } from '../../build/container-image';
import { EXECUTABLE } from '../../build/paths';
import { Annotation, DEFAULT_STATE_DIR, Label, SYSTEM_NAMESPACE } from '../../src/model/api/names';
import { attempt } from '../lab/command';
import { helmFor } from '../lab/helm';
import { pod, service } from '../lab/manifests';
import { CNI_BIN_DIR, CNI_CONF_DIR } from '../lab/node-config';
import { Tenant } from '../lab/tenant';
import { AGENTS, CONTROLLER, HIDE_PRIMARY_ADDRESSES, MANIFEST, rolledOut } from '../lab/workloads';
import { untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';
import { describeWithTool } from '../support/tools';

jest.setTimeout(240_000);
const { cluster } = useCluster();
const helm = helmFor(cluster, SYSTEM_NAMESPACE);
const PATIENT = { timeoutMs: 90_000, intervalMs: 500 };
const OUTSIDE_NAMESPACES = [
  ...['namespaces', 'crds', 'clusterroles', 'clusterrolebindings', 'ipaddresses'],
  ...['validating', 'mutating'].flatMap((type) => [
    `${type}admissionpolicies`,
    `${type}admissionpolicybindings`,
  ]),
].join();

let pristine, tenant;

const cniFiles = () =>
  cluster.nodes.map((node) => ({
    configs: fs.readdirSync(node.path(CNI_CONF_DIR)),
    plugins: fs.readdirSync(node.path(CNI_BIN_DIR)),
    state: fs.existsSync(node.path(DEFAULT_STATE_DIR)),
  }));
const leftovers = async () =>
  (await cluster.kubectl(['get', `${OUTSIDE_NAMESPACES},endpointslices`, '-A', '--show-labels']))
    .split('\n')
    .filter((line) => line.includes('byway'))
    .map((line) => line.match(/\S+\/\S+/)[0]);
const daemons = () =>
  cluster.kubectl([
    ...['-n', SYSTEM_NAMESPACE, 'get', AGENTS, CONTROLLER],
    ...['-o', 'jsonpath={.items[*].metadata.uid} {.items[*].metadata.generation}'],
  ]);
const uninstall = (...flags) =>
  attempt([EXECUTABLE, 'uninstall', '--cluster', '--kubeconfig', cluster.kubeconfig, ...flags], {
    timeoutMs: 180_000,
  });
const own = (kind, spec) => ({ apiVersion: 'byway.dev/v1alpha1', kind, metadata: { name: 'edge' }, spec });
const deletePods = (...names) =>
  tenant.kubectl('delete', 'pod', ...names, '--grace-period=1', '--wait=false');

/** Helm 4 prints a hook's output as one quoted line. */
async function helmUninstall() {
  const { code, stderr } = await helm.attempt('uninstall', 'byway');
  return { code, stderr: stderr.replace(/msg=(".*")$/m, (_, quoted) => JSON.parse(quoted)) };
}

/** Starts a backend and a client, and returns a check that the one reaches the other. */
async function startPods(suffix) {
  await tenant.apply(
    pod(`web-${suffix}`, { app: 'web', node: 'n1' }),
    pod(`client-${suffix}`, { node: 'n2' }),
  );
  const [web, client] = await Promise.all([tenant.pod(`web-${suffix}`), tenant.pod(`client-${suffix}`)]);
  const reaches = async () => untilReaches(client, await tenant.vip('web'), [await web.address()]);
  await reaches();
  return reaches;
}

beforeAll(async () => {
  pristine = cniFiles();
  [tenant] = await Promise.all([Tenant.create(cluster, 'shop'), cluster.importImage(IMAGE_ARCHIVE)]);
  await tenant.apply(service('web'));
});

describe('with the manifest', () => {
  let reaches;
  const apply = (...manifests) => cluster.kubectl(['apply', ...manifests.flatMap((file) => ['-f', file])]);

  test('while pods depend on Byway, it lists them and changes nothing', async () => {
    await apply(MANIFEST, HIDE_PRIMARY_ADDRESSES);
    await rolledOut(cluster, AGENTS, CONTROLLER);
    // host-local's leases show whether DEL still reaches the delegates.
    await eventually(() => tenant.apply(tenant.hostLocalNetwork()), PATIENT);
    reaches = await startPods('a');
    const before = [cniFiles(), await daemons(), await leftovers()];

    const { code, stdout } = await uninstall();
    expect(stdout).toContain(
      `2 pods still depend on Byway:\n  ${tenant.namespace}/client-a: Byway attached its networks\n  ${tenant.namespace}/web-a: `,
    );
    expect(stdout).toContain('byway uninstall --cluster --wait');
    expect([code, cniFiles(), await daemons(), await leftovers()]).toEqual([2, ...before]);
  });

  test('with --wait those pods keep their Services, and once they have ended nothing is left', async () => {
    const running = uninstall('--wait');
    await eventually(
      () => expect(cniFiles().map(({ configs }) => configs)).toEqual(pristine.map(({ configs }) => configs)),
      PATIENT,
    );
    await reaches();
    // Whoever changes their mind now applies the manifest again.
    await cluster.kubectl(['apply', '--dry-run=server', '-f', MANIFEST]);

    await deletePods('web-a', 'client-a');
    expect(await running).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Byway is off every node'),
    });
    expect([cniFiles(), tenant.leases(), await leftovers()]).toEqual([pristine, [], []]);
    expect((await tenant.get('services/web')).metadata.labels).toHaveProperty([Label.ProxyName]);
    expect(await uninstall()).toMatchObject({ code: 0, stdout: expect.stringContaining('Found no agents') });
  });
});

describeWithTool('helm', 'with Helm', () => {
  let advice;

  test("it installs in a namespace that is restricted and not Helm's, and its notes work", async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await cluster.request('POST', '/api/v1/namespaces', { metadata: { name: SYSTEM_NAMESPACE, labels } });
    // The hooks and the notes' command inherit it, and must not follow it.
    const proxy = 'controller.extraEnv=[{"name": "HTTPS_PROXY", "value": "http://127.0.0.1:1"}]';
    const notes = await helm.run('install', 'byway', CHART, '--create-namespace', '--set-json', proxy);
    await rolledOut(cluster, AGENTS, CONTROLLER);
    const status = notes.match(/kubectl (.* byway status.*)/)[1].split(' ');
    await eventually(
      async () => expect(await cluster.kubectl(status)).toContain('2 of 2 nodes current'),
      PATIENT,
    );
  });

  test('while pods depend on Byway, helm uninstall lists them, and its advice restores the release', async () => {
    const network = `${tenant.namespace}/data`;
    await cluster.apply([
      own('PodNetwork', { attachments: [network] }),
      own('AddressPool', { network, cidrs: [`${tenant.address(224)}/28`] }),
      own('LoadBalancerClass', { network }),
    ]);
    const spec = { selector: { app: 'web' }, type: 'LoadBalancer', loadBalancerClass: 'byway.dev/edge' };
    await tenant.apply(tenant.network(), service('outside', { spec }));
    const reaches = await startPods('b');
    await eventually(
      async () => (await tenant.get('services/outside')).status.loadBalancer.ingress[0],
      PATIENT,
    );
    const before = [cniFiles(), await daemons(), await leftovers()];

    const { code, stderr } = await helmUninstall();
    expect(stderr).toContain(`2 pods still depend on Byway:\n  ${tenant.namespace}/client-b: `);
    expect([code, cniFiles(), await daemons(), await leftovers()]).toEqual([1, ...before]);
    const log = await cluster.kubectl(stderr.match(/kubectl (.* logs job.*)/)[1].split(' '));
    expect(stderr).toContain(log);
    await reaches();

    await helm.run(...stderr.match(/helm (rollback byway 1) -n byway-system/)[1].split(' '));
    expect(await helm.run('status', 'byway')).toContain('STATUS: deployed');
    expect(await daemons()).toBe(before[1]);
  });

  test('without them it is enough, also with a load balancer', async () => {
    await deletePods('web-b', 'client-b');
    const { code, stderr } = await helmUninstall();
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('Byway is off every node') });
    advice = stderr;
    expect(cniFiles()).toEqual(pristine);
    await eventually(
      async () => expect(await leftovers()).toEqual([`namespace/${SYSTEM_NAMESPACE}`]),
      PATIENT,
    );

    const { metadata, status } = await tenant.get('services/outside');
    expect([metadata.annotations[Annotation.Portals], status]).toEqual([undefined, { loadBalancer: {} }]);
    expect(advice).toContain(`  ${tenant.namespace}/outside\n    It loses its outside address`);
  });

  test('by its advice, a kept Service works on the primary network', async () => {
    await tenant.apply(pod('web', { app: 'web', networks: null }), pod('client', { networks: null }));
    const [web, client] = await Promise.all([tenant.pod('web'), tenant.pod('client')]);
    await cluster.kubectl(advice.match(/kubectl (label .*)/)[1].split(' '));
    await untilReaches(client, await tenant.vip('web'), [web.object.status.podIP]);
  });
});
