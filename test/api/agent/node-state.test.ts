import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { AgentReport, globalNamespacesIn, warningsIn } from '../../../src/model/api/agent-lease';
import { Annotation } from '../../../src/model/api/names';
import { attachmentPath, networkPath, nodePath, Snapshot } from '../../../src/state/snapshot';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, service, userSlice } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';

let api, node, vip, confDir;
beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  confDir = join(node.directory, 'net.d');
  mkdirSync(confDir);
  await api.kubectl(['create', 'namespace', 'infra']);
  const web = service('web', { network: 'data', spec: { selector: undefined } });
  await api.apply([
    attachment('data', node.macvlan),
    attachment('idle', node.macvlan),
    web,
    userSlice('web', [`${node.subnet}.250`]),
  ]);
  await api.apply(
    ['shared', 'outside'].map((name) => attachment(name, node.macvlan)),
    'infra',
  );
  vip = (await api.get('/api/v1/namespaces/default/services/web')).spec.clusterIP;
  await node.startAgent('--cni-conf-dir', confDir);
});
afterAll(() => api?.stop());

const reports = async () =>
  (await api.get('/apis/coordination.k8s.io/v1/namespaces/byway-system/leases/agent-n1')).metadata
    .annotations;

async function add(networks, namespace, name = 'client') {
  const CNI_ARGS = `K8S_POD_NAMESPACE=${namespace};K8S_POD_NAME=${name}`;
  return (await (await node.sandbox(networks)).call('ADD', {}, { CNI_ARGS })).answer;
}

describe('namespace isolation', () => {
  test("a refusal's command opens the attachment, and keeps it open to the others", async () => {
    await api.kubectl([
      '-n',
      'infra',
      'annotate',
      'nad',
      'shared',
      `${Annotation.AllowedNamespaces}= a,\n b,`,
    ]);
    const { code, msg } = await add('infra/shared', 'shop');
    expect(code).toBe(102);
    await api.kubectl(msg.split('kubectl ')[1].split(' '));
    for (const namespace of ['shop', 'a', 'b'])
      expect(await add('infra/shared', namespace)).toHaveProperty('ips');
    expect((await add('infra/shared', 'c')).code).toBe(102);
  });

  test("a refusal doesn't tell whether the attachment exists", async () => {
    const [present, absent] = [await add('infra/outside', 'shop'), await add('infra/nothing', 'shop')];
    expect(absent).toEqual({ ...present, msg: present.msg.replaceAll('outside', 'nothing') });
  });

  test("a new balancer's first gateway gets its attachment, and loses it with the balancer", async () => {
    const gateway = (networks) => add(networks, 'byway-gateways', 'edge-0a1b2c');
    expect((await gateway('infra/outside')).code).toBe(102);
    const make = (kind, spec) => ({
      apiVersion: 'byway.dev/v1alpha1',
      kind,
      metadata: { name: 'edge' },
      spec,
    });
    await api.apply([
      make('AddressPool', { network: 'infra/outside', cidrs: ['192.0.2.128/28'] }),
      make('LoadBalancerClass', { network: 'infra/outside' }),
      make('LoadBalancer', { className: 'edge' }),
    ]);
    const path = '/apis/byway.dev/v1alpha1/loadbalancers/edge';
    await eventually(async () => (await api.get(path)).status.routerID !== undefined);
    expect(await gateway('infra/outside')).toHaveProperty('ips');
    expect((await gateway('infra/shared')).code).toBe(102);
    await api.request('DELETE', path);
    await eventually(() =>
      expect(new Snapshot(node.layout).attachment('infra/outside').balancers).toEqual([]),
    );
  });
});

describe("the node's conflist entry", () => {
  const write = (...plugins) => {
    writeFileSync(join(confDir, '.new'), JSON.stringify({ cniVersion: '1.0.0', name: 'cluster', plugins }));
    renameSync(join(confDir, '.new'), join(confDir, '10-any.conflist'));
  };
  const untilReported = (placement, globalNamespaces, warnings) =>
    eventually(async () => {
      const now = await reports();
      expect([now[AgentReport.Placement], globalNamespacesIn(now), warningsIn(now)]).toEqual([
        placement,
        globalNamespaces,
        warnings,
      ]);
    });
  const podWithDefaultNetwork = (name, more = {}) =>
    api.request('POST', '/api/v1/namespaces/default/pods', {
      metadata: { name, annotations: { [Annotation.DefaultNetwork]: 'data', ...more } },
      spec: { nodeName: 'n1', containers: [{ name: 'main', image: 'none' }] },
    });

  test('is reported as it is in force', async () => {
    write({ type: 'bridge' }, { type: 'byway', namespaceIsolaton: false });
    await untilReported(
      'conflist',
      ['default'],
      [expect.stringMatching(/10-any.conflist .*did you mean "namespaceIsolation"/)],
    );
    write({ type: 'bridge' }, { type: 'byway', GlobalNamespaces: 'a, b' });
    await untilReported('conflist', ['a', 'b'], []);
    write({ type: 'bridge' }, { type: 'byway', namespaceIsolation: 'no' });
    await untilReported('conflist', undefined, [expect.stringContaining('must be true or false')]);
    write({ type: 'bridge' }, { type: 'byway', namespaceIsolation: false });
    await untilReported('conflist', undefined, []);
  });

  test("decides whether Multus's default-network draws an Event", async () => {
    write({ type: 'multus' }, { type: 'byway', attach: false });
    await untilReported('after-multus', undefined, []);
    await podWithDefaultNetwork('waiting');
    await podWithDefaultNetwork('older', {
      [Annotation.NetworkStatus]: '[{"name":"kube-system/data","default":true}]',
    });
    await node.pod('data');
    expect(await node.warnings('waiting')).toEqual([]);

    write({ type: 'bridge' }, { type: 'byway' });
    await podWithDefaultNetwork('new');
    for (const name of ['waiting', 'new'])
      await eventually(async () => expect(await node.warnings(name)).toEqual(['DefaultNetworkIgnored']));
    expect(await node.warnings('older')).toEqual([]);
  });
});

describe('state that is lost under the agent', () => {
  // In one step, since the agent may write into a directory that is half removed.
  const remove = (path) => {
    const removed = join(dirname(node.layout.root), 'removed');
    renameSync(path, removed);
    rmSync(removed, { recursive: true });
  };
  const network = () => networkPath(node.layout, 'default/data');
  const snapshotFiles = () => {
    const names = readdirSync(node.layout.snapshot, { recursive: true }).filter((name) =>
      name.endsWith('.json'),
    );
    const read = (name) => ({
      ...JSON.parse(readFileSync(join(node.layout.snapshot, name), 'utf8')),
      currentAt: 0,
    });
    return Object.fromEntries(names.map((name) => [name, read(name)]));
  };

  test.each([
    ['the snapshot is removed', () => remove(node.layout.snapshot)],
    ['the snapshot is a file', () => [remove(node.layout.snapshot), writeFileSync(node.layout.snapshot, '')]],
    ['node.json is garbled', () => writeFileSync(nodePath(node.layout), '{"version":2}')],
    ['an attachment is truncated', () => truncateSync(attachmentPath(node.layout, 'default/data'), 9)],
    ['a network is removed', () => remove(network())],
    ['a network is a directory', () => [remove(network()), mkdirSync(network())]],
    [
      'a network has other content of the same size',
      () => writeFileSync(network(), readFileSync(network(), 'utf8').replace('web', 'bew')),
    ],
    [
      'the directory is emptied',
      () => readdirSync(node.layout.root).forEach((name) => remove(join(node.layout.root, name))),
    ],
    ['the directory is removed', () => remove(node.layout.root)],
  ])('is back for the next ADD when %s', async (_name, damage) => {
    const before = snapshotFiles();
    const pod = await node.sandbox('data');
    damage();
    expect(await pod.call('ADD')).toMatchObject({ code: 0 });
    expect(await pod.programmed(vip)).toEqual({ rules: true, route: true });
    expect(snapshotFiles()).toEqual(before);
  });

  test('comes back without any ADD, with the socket, the lock and the mode', async () => {
    const before = snapshotFiles();
    truncateSync(networkPath(node.layout, 'default/idle'));
    remove(attachmentPath(node.layout, 'infra/shared'));
    await eventually(() => expect(snapshotFiles()).toEqual(before));

    remove(node.layout.root);
    mkdirSync(node.layout.root, { recursive: true, mode: 0o755 });
    await eventually(() => {
      expect(snapshotFiles()).toEqual(before);
      expect([
        statSync(node.layout.root).mode & 0o777,
        statSync(node.layout.agentSocket).mode & 0o777,
      ]).toEqual([0o700, 0o600]);
    });
    await eventually(
      async () =>
        (await node.site.attempt(['flock', '-n', `${node.stateDir}/agent.lock`, 'true'])).code === 1,
    );
  });

  test("is reported for as long as it can't be mended", async () => {
    await node.site.run(['mount', '-t', 'tmpfs', '-o', 'ro', 'none', node.stateDir]);
    await eventually(async () => {
      const problem = (await reports())[AgentReport.Problem];
      for (const part of ['snapshot is out of date', 'lost its state directory', "plugin can't reach it"])
        expect(problem).toContain(part);
    });
    expect(
      await node.site.attempt([EXECUTABLE, 'status', '--kubeconfig', api.pki.kubeconfig('inside')]),
    ).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('Behind'),
    });
    await node.site.run(['umount', node.stateDir]);
    await eventually(async () => expect((await reports())[AgentReport.Problem]).toBeUndefined());
    expect(existsSync(node.layout.agentSocket)).toBe(true);
  });

  test("a network's file goes with its last attachment", async () => {
    await api.kubectl(['delete', 'nad', 'idle']);
    await eventually(() => !existsSync(networkPath(node.layout, 'default/idle')));
  });
});
