import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Annotation } from '../../../src/model/api/names';
import { Snapshot } from '../../../src/state/snapshot';
import { eventually } from '../../support/eventually';
import { POD_ADDRESSES, PODS, startRig } from './rig';

let rig, api, n1, n2;
beforeAll(async () => {
  rig = await startRig();
  ({ api } = rig);
  [n1, n2] = rig.nodes;
});
afterAll(() => api?.stop());

const nameOf = (pod) => pod.metadata.name;

/** Starts a pod, and returns it with its first address. */
async function started(node, networks, metadata?) {
  const pod = await rig.pod(node, networks, metadata);
  const [address] = await pod.add();
  return Object.assign(pod, { address });
}

describe('giving addresses', () => {
  test('a range of N addresses serves exactly N pods, wherever they are, and says when it is full', async () => {
    const net = await rig.network({ range: '10.1.0.0/29' });
    const pods = await Promise.all([n1, n2, n2, n2, n2, n1].map((node) => started(node, net)));
    expect(pods.map(({ address }) => address).sort()).toEqual(
      [1, 2, 3, 4, 5, 6].map((host) => `10.1.0.${host}`),
    );
    await rig.expectHeld('10.1.0.', Object.fromEntries(pods.map((pod) => [pod.address, [nameOf(pod)]])));

    const late = await rig.pod(n1, net);
    expect((await late.refusal()).msg).toMatch(
      /range 10\.1\.0\.0\/29: it is full: all its 6 addresses are taken\. Widen the range/,
    );
    expect(await late.links()).toEqual({});
    await pods[2].remove();
    await eventually(async () => !(pods[2].address in (await rig.held())));
    expect(await late.add()).toEqual([pods[2].address]);
    expect(await n1.fetch('/metrics')).toContain(
      'byway_address_allocation_duration_seconds_count{outcome="full"} 1',
    );
  });

  test("whereabouts' keys have their meaning, also when macvlan is called as Multus does it", async () => {
    const ipam = {
      type: 'byway',
      range: '10.2.0.0/24',
      range_start: '10.2.0.8',
      range_end: '10.2.0.20',
      exclude: ['10.2.0.8/31', '10.2.0.11'],
      gateway: '10.2.0.10',
      ipRanges: [{ range: 'fd00:2::10-fd00:2::ff/64' }],
      addresses: [{ address: '10.3.0.1/24' }],
      routes: [{ dst: '10.9.0.0/16', gw: '10.2.0.10' }],
      dns: { nameservers: ['10.2.0.53'] },
      network_name: 'keys',
      log_file: '/tmp/whereabouts.log',
      kubernetes: { kubeconfig: '/etc/cni/net.d/whereabouts.d/whereabouts.kubeconfig' },
    };
    const pod = await rig.pod(n1, '');
    const { code, answer } = await pod.delegate('ADD', { ipam });
    expect([code, answer.ips]).toMatchObject([
      0,
      [
        { address: '10.2.0.12/24', gateway: '10.2.0.10' },
        { address: 'fd00:2::10/64' },
        { address: '10.3.0.1/24' },
      ],
    ]);
    expect(await pod.run('ip route show 10.9.0.0/16')).toContain('via 10.2.0.10 dev net1');
    await rig.expectHeld('fd00-2-', { 'fd00-2--10.keys': [nameOf(pod)] });
    const check = () => pod.delegate('CHECK', { ipam, prevResult: answer });
    expect(await check()).toEqual({ code: 0, answer: '' });
    expect((await pod.delegate('DEL', { ipam })).code).toBe(0);
    expect((await check()).answer.msg).toContain('has no recorded address');
    await pod.deleteObject();
    await rig.expectHeld('10.2.0.', {});
  });

  test.each([undefined, '0.2.0', '0.3.1'])(
    'an attachment with cniVersion %s gets its address',
    async (cniVersion) => {
      const pod = await rig.pod(n1, '');
      const ipam = { type: 'byway', range: '10.4.0.0/24', routes: [{ dst: '10.9.0.0/16', gw: '10.4.0.1' }] };
      expect((await pod.delegate('ADD', { cniVersion, ipam })).code).toBe(0);
      expect((await pod.links()).net1).toEqual([expect.stringMatching(/^10\.4\.0\.[2-4]$/)]);
      expect(await pod.run('ip route show 10.9.0.0/16')).toContain('via 10.4.0.1');
    },
  );

  test('attachments share addresses unless their network_name differs', async () => {
    const range = '10.5.0.1-10.5.0.1/24';
    const [first, same, other] = [
      await rig.network({ range }),
      await rig.network({ range: '10.5.0.0/30' }),
      await rig.network({ range, network_name: 'other' }),
    ];
    const pods = [await started(n1, first), await started(n2, same), await started(n2, other)];
    expect(pods.map(({ address }) => address)).toEqual(['10.5.0.1', '10.5.0.2', '10.5.0.1']);
  });

  test('a pod that is on a network twice has two addresses, and one that waits for a second range holds none', async () => {
    const net = await rig.network({
      ipRanges: [{ range: '10.6.0.0/24' }, { range: 'fd00:6::1-fd00:6::2/64' }],
    });
    const twice = await started(n1, `${net},${net}`);
    expect(await twice.links()).toEqual({ net1: ['10.6.0.1', 'fd00:6::1'], net2: ['10.6.0.2', 'fd00:6::2'] });
    expect((await (await rig.pod(n2, net)).refusal()).msg).toContain(
      'range fd00:6::1-fd00:6::2/64: it is full',
    );
    expect(Object.keys(await rig.held('10.6.'))).toEqual(['10.6.0.1', '10.6.0.2']);
  });

  test('a pod may ask for an address of the range, and learns who has it only within its namespace', async () => {
    const net = await rig.network({ range: '10.7.0.0/24', exclude: ['10.7.0.1/32'] });
    const asking = (ip) => [{ name: net, namespace: 'default', ips: [ip] }];
    const first = await started(n1, asking('10.7.0.77/24'));
    expect(first.address).toBe('10.7.0.77');
    await api.request('POST', '/api/v1/namespaces', { metadata: { name: 'stranger' } });
    const refused = [
      [asking('10.7.0.77')],
      [asking('10.7.0.77'), { namespace: 'stranger' }],
      [asking('10.7.0.1')],
      [asking('10.8.0.1')],
    ];
    const errors = await Promise.all(
      refused.map(async (args) => (await (await rig.pod(n2, ...args)).refusal()).msg),
    );
    expect(errors).toEqual([
      expect.stringContaining(
        `10.7.0.77, which is held by pod default/${nameOf(first)} on node n1. Ask for another`,
      ),
      expect.stringContaining('10.7.0.77, which is in use. Ask for another'),
      expect.stringContaining('10.7.0.1 is outside range 10.7.0.2-10.7.0.254/24, or excluded'),
      expect.stringContaining('10.8.0.1 is outside range'),
    ]);
  });

  test('a bad key fails the pod with the range, the cause and the cure', async () => {
    const pod = await rig.pod(n1, await rig.network({ range: '10.8.0.0/24', exlude: ['10.8.0.1/32'] }));
    expect((await pod.refusal()).msg).toContain(
      'range "10.8.0.0/24": "exlude" is an unknown key. Write "exclude"',
    );
    expect([await pod.links(), await rig.held('10.8.')]).toEqual([{}, {}]);
  });

  test("a key that only whereabouts' file on the node has is not passed over", async () => {
    const path = join(n1.directory, 'whereabouts.conf');
    writeFileSync(path, JSON.stringify({ log_level: 'debug', exclude: ['10.8.1.1/32'] }));
    const [pod, ipam] = [
      await rig.pod(n1, ''),
      { type: 'byway', range: '10.8.1.0/24', configuration_path: path },
    ];
    expect((await pod.delegate('ADD', { ipam })).answer).toMatchObject({
      code: 7,
      msg: expect.stringContaining('sets "exclude"'),
    });
    expect((await pod.delegate('DEL', { ipam })).code).toBe(0);
    const { answer } = await pod.delegate('ADD', { ipam: { ...ipam, exclude: ['10.8.1.1/32'] } });
    expect(answer.ips).toMatchObject([{ address: '10.8.1.2/24' }]);
  });

  test('freed addresses are given last, oldest first, also by an agent that has restarted', async () => {
    const net = await rig.network({ range: '10.9.0.1-10.9.0.5/24' });
    const pods = [];
    for (const host of [1, 2, 3]) pods.push(await started(n1, [{ name: net, ips: [`10.9.0.${host}`] }]));
    for (const index of [2, 0, 1]) {
      await pods[index].remove();
      await eventually(async () => !(pods[index].address in (await rig.held())));
    }
    const next = async () => (await started(n2, net)).address;
    expect(await next()).toBe('10.9.0.4');
    await n2.agent.stop();
    await n2.startAgent();
    expect([await next(), await next(), await next(), await next()]).toEqual(
      [5, 3, 1, 2].map((host) => `10.9.0.${host}`),
    );
  });

  test("pods and pools never get each other's addresses, whichever came first", async () => {
    const net = await rig.network({ range: '10.10.1.1-10.10.1.1/24' });
    const pod = await started(n1, net);
    await rig.network({ range: '10.10.1.100-10.10.1.100/24' }, net);
    const own = { apiVersion: 'byway.dev/v1alpha1', metadata: { name: 'ipam' } };
    const network = `default/${net}`;
    await api.apply([
      { ...own, kind: 'AddressPool', spec: { network, cidrs: ['10.10.1.0/30'] } },
      { ...own, kind: 'LoadBalancerClass', spec: { network } },
      { ...own, kind: 'LoadBalancerClaim', spec: { className: 'ipam' } },
    ]);
    const claim = '/apis/byway.dev/v1alpha1/namespaces/default/loadbalancerclaims/ipam';
    await eventually(async () => expect((await api.get(claim)).status.addresses).toEqual(['10.10.1.2']));

    await rig.network({ range: '10.10.1.1-10.10.1.3/24' }, net);
    await eventually(async () =>
      expect(JSON.stringify(await api.get('/apis/byway.dev/v1alpha1/addresspools/ipam'))).toContain(
        'OverlapsPodRange',
      ),
    );
    expect([pod.address, (await started(n2, net)).address]).toEqual(['10.10.1.1', '10.10.1.3']);
    expect((await (await rig.pod(n2, net)).refusal()).msg).toContain('it is full');
  });
});

describe('keeping and freeing', () => {
  test("a sandbox that is made again keeps its address, and the old one's late DEL frees nothing", async () => {
    const first = await started(n1, await rig.network({ range: '10.11.0.0/24' }));
    await first.stop();
    const second = await first.again();
    expect(await second.add()).toEqual([first.address]);
    // This time the runtime has lost the DEL, and left the namespace.
    const third = await first.again();
    expect(await third.add()).toEqual([first.address]);
    expect((await second.links()).net1).toEqual([]);
    await second.stop();
    expect(await third.call('CHECK')).toMatchObject({ code: 0, stderr: '' });
    await rig.expectHeld('10.11.', { [first.address]: [nameOf(first)] });
    await third.remove();
    await rig.expectHeld('10.11.', {});
  });

  test('a pod keeps its address while its sandbox runs, and a new pod of its name gets another', async () => {
    const net = await rig.network({ range: '10.12.0.0/24' });
    const old = await started(n1, net, { name: 'reused' });
    await old.deleteObject();
    const successor = await started(n1, net, { name: 'reused' });
    await rig.expectHeld('10.12.', { '10.12.0.1': ['reused'], '10.12.0.2': ['reused'] });
    // Its DEL is lost.
    await old.destroy();
    await rig.expectHeld('10.12.', { [successor.address]: ['reused'] });
  });

  test('a pod that has finished or is terminating gives its address up with its sandbox', async () => {
    const net = await rig.network({ range: '10.13.0.0/24' });
    const [job, leaving, staying] = [await started(n1, net), await started(n1, net), await started(n1, net)];
    await job.report({ phase: 'Succeeded' });
    await api.request('DELETE', leaving.path, { gracePeriodSeconds: 3600 });
    await Promise.all([job, leaving, staying].map((pod) => pod.stop()));
    await rig.expectHeld('10.13.', { [staying.address]: [nameOf(staying)] });
  });

  test('a container that Kubernetes does not know gets an address until its DEL', async () => {
    const sandbox = await n1.sandbox(await rig.network({ range: '10.14.0.0/24' }));
    expect((await sandbox.call('ADD', {}, { CNI_ARGS: '' })).code).toBe(0);
    await rig.expectHeld('10.14.', { '10.14.0.1': [undefined] });
    await sandbox.call('DEL', {}, { CNI_ARGS: '' });
    await rig.expectHeld('10.14.', {});
  });

  test('a PodAddress or a record that is deleted under a running pod comes back', async () => {
    const pod = await started(n1, await rig.network({ range: '10.15.0.0/24' }));
    await api.request('DELETE', `${POD_ADDRESSES}/${pod.address}`);
    await rig.expectHeld('10.15.', { [pod.address]: [nameOf(pod)] });
    await n1.agent.stop();
    rmSync(n1.layout.addresses, { recursive: true });
    await n1.startAgent();
    await eventually(() => n1.addressFiles().includes(`default_${pod.metadata.uid}_net1.json`));
    await pod.stop();
    const again = await pod.again();
    expect(await again.add()).toEqual([pod.address]);
  });

  test('a pod whose address was given away while its agent was down is told, and its next sandbox has another', async () => {
    const net = await rig.network({ range: '10.16.0.0/24' });
    const pod = await started(n1, net);
    await rig.expectReported(pod, pod.address);
    await n1.agent.stop();
    await api.request('PATCH', pod.path, { metadata: { annotations: { [Annotation.NetworkStatus]: null } } });
    await api.request('DELETE', `${POD_ADDRESSES}/${pod.address}`);
    await started(n2, [{ name: net, ips: [pod.address] }]);
    await n1.startAgent();
    const events = `/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=${nameOf(pod)},reason=AddressLost`;
    await eventually(async () => expect((await api.get(events)).items).toHaveLength(1));
    await pod.stop();
    expect(await (await pod.again()).add()).toEqual(['10.16.0.2']);
  });

  test("a silent node's addresses stay until it is out of service or deleted, and its pods are gone", async () => {
    const net = await rig.network({ range: '10.17.0.0/24' });
    const [forced, kept] = [await started(n2, net), await started(n2, net)];
    await n2.agent.kill();
    await forced.deleteObject();
    // The controller has been round once it has freed this one, whose Node doesn't exist.
    const holder = { node: 'deleted', uid: 'u', interface: 'net1', since: new Date().toISOString() };
    await api.request('POST', POD_ADDRESSES, {
      apiVersion: 'byway.dev/v1alpha1',
      kind: 'PodAddress',
      metadata: { name: '10.17.0.99' },
      spec: { address: '10.17.0.99/24', holders: [holder] },
    });
    await rig.expectHeld('10.17.', { [forced.address]: [nameOf(forced)], [kept.address]: [nameOf(kept)] });

    const taint = (taints) => api.request('PATCH', '/api/v1/nodes/n2', { spec: { taints } });
    await taint([{ key: 'node.kubernetes.io/out-of-service', value: 'nodeshutdown', effect: 'NoExecute' }]);
    await rig.expectHeld('10.17.', { [kept.address]: [nameOf(kept)] });
    await taint(null);
    await forced.destroy();
    await n2.startAgent();
    await eventually(() => !n2.addressFiles().some((file) => file.includes(forced.metadata.uid)));
    await rig.expectHeld('10.17.', { [kept.address]: [nameOf(kept)] });
  });
});

describe('addresses that outlast a pod', () => {
  const STATEFUL_SETS = '/apis/apps/v1/namespaces/default/statefulsets';
  const CLAIMS = '/apis/k8s.cni.cncf.io/v1alpha1/namespaces/default/ipamclaims';

  async function statefulSet(name, replicas) {
    const template = {
      metadata: { labels: { name } },
      spec: { containers: [{ name: 'main', image: 'none' }] },
    };
    const { metadata } = await api.request('POST', STATEFUL_SETS, {
      metadata: { name },
      spec: { replicas, selector: { matchLabels: { name } }, template },
    });
    const owner = { apiVersion: 'apps/v1', kind: 'StatefulSet', name, uid: metadata.uid, controller: true };
    return (ordinal) => ({ name: `${name}-${ordinal}`, ownerReferences: [owner] });
  }

  test("a StatefulSet's pod keeps its address on any node while its ordinal exists, but never beside its predecessor", async () => {
    const net = await rig.network({ range: '10.20.0.0/24' });
    const db = await statefulSet('db', 2);
    const [zero, one] = [await started(n1, net, db(0)), await started(n1, net, db(1))];
    await zero.deleteObject();
    const moved = await rig.pod(n2, net, db(0));
    expect(await moved.refusal()).toMatchObject({
      code: 11,
      msg: expect.stringMatching(
        /10\.20\.0\.1 is still held by pod default\/db-0 on node n1\. .*out-of-service/,
      ),
    });
    await zero.stop();
    expect(await moved.add()).toEqual([zero.address]);

    await one.remove();
    await rig.expectHeld('10.20.', { [zero.address]: ['db-0'], [one.address]: [] });
    const stranger = await rig.pod(n1, [{ name: net, ips: [one.address] }]);
    expect((await stranger.refusal()).msg).toContain('reserved for ordinal 1 of StatefulSet default/db');
    await api.request('PATCH', `${STATEFUL_SETS}/db`, { spec: { replicas: 1 } });
    await rig.expectHeld('10.20.', { [zero.address]: ['db-0'] });
    await api.request('DELETE', `${STATEFUL_SETS}/db`);
    await moved.remove();
    await rig.expectHeld('10.20.', {});
  });

  test('it keeps them when its networks change places, and gives up that of a network that it has left', async () => {
    const [a, b] = [
      await rig.network({ range: '10.21.0.0/24' }),
      await rig.network({ range: '10.21.1.0/24' }),
    ];
    const mq = await statefulSet('mq', 1);
    await (await started(n1, `${a},${b}`, mq(0))).remove();
    await rig.expectHeld('10.21.', { '10.21.0.1': [], '10.21.1.1': [] });
    const next = await started(n2, b, mq(0));
    expect(next.address).toBe('10.21.1.1');
    await next.report();
    await rig.expectHeld('10.21.', { '10.21.1.1': ['mq-0'] });
  });

  test('it starts when another of its interfaces has taken its address', async () => {
    const [net, before] = [
      await rig.network({ range: '10.23.0.0/24' }),
      await rig.network({ range: '10.24.0.0/24' }),
    ];
    const kv = await statefulSet('kv', 1);
    await (await started(n1, `${before},${net}`, kv(0))).remove();
    await rig.expectHeld('10.23.', { '10.23.0.1': [] });
    expect(await (await started(n1, `${net},${net}`, kv(0))).links()).toEqual({
      net1: ['10.23.0.1'],
      net2: ['10.23.0.2'],
    });
  });

  test('without an IPAMClaim, a migrating guest keeps its address until its last launcher has gone', async () => {
    const net = await rig.network({ range: '10.25.0.0/24' });
    const launcher = (node, instance) =>
      rig.pod(node, net, { labels: { 'kubevirt.io/created-by': instance } });
    const [source, target, other] = [
      await launcher(n1, 'one'),
      await launcher(n2, 'one'),
      await launcher(n2, 'two'),
    ];
    await source.add();
    await other.add();
    expect((await target.call('ADD')).code).toBe(0);
    const second = { '10.25.0.2': [nameOf(other)] };
    await rig.expectHeld('10.25.', { '10.25.0.1': [nameOf(source), nameOf(target)], ...second });
    await source.remove();
    await rig.expectHeld('10.25.', { '10.25.0.1': [nameOf(target)], ...second });
    await target.remove();
    await rig.expectHeld('10.25.', second);
  });

  test('an IPAMClaim, whose CRD comes late, keeps addresses through a migration and a restart, and frees them', async () => {
    const net = await rig.network({ ipRanges: [{ range: 'fd00:22::/64' }, { range: '10.22.0.0/24' }] });
    const launcher = (node, instance, claim = 'vm.data') =>
      rig.pod(node, [{ name: net, 'ipam-claim-reference': claim }], {
        labels: { 'kubevirt.io/created-by': instance },
      });
    const source = await launcher(n1, 'first');
    expect(await source.refusal()).toMatchObject({
      code: 11,
      msg: expect.stringContaining('install its CustomResourceDefinition'),
    });

    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    await api.request('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: 'ipamclaims.k8s.cni.cncf.io' },
      spec: {
        group: 'k8s.cni.cncf.io',
        scope: 'Namespaced',
        names: { kind: 'IPAMClaim', plural: 'ipamclaims' },
        versions: [{ name: 'v1alpha1', served: true, storage: true, schema, subresources: { status: {} } }],
      },
    });
    await eventually(() => api.get(CLAIMS));
    expect((await source.refusal()).msg).toContain(
      'IPAMClaim "vm.data", which namespace default doesn\'t have',
    );
    const claim = (name) =>
      api.request('POST', CLAIMS, {
        apiVersion: 'k8s.cni.cncf.io/v1alpha1',
        kind: 'IPAMClaim',
        metadata: { name },
        spec: { network: net, interface: 'net1' },
      });
    await claim('vm.data');
    const addresses = await source.add();
    await eventually(async () =>
      expect((await api.get(`${CLAIMS}/vm.data`)).status.ips).toEqual(['10.22.0.1/24', 'fd00:22::1/64']),
    );

    const restarted = await launcher(n1, 'second');
    expect((await restarted.refusal()).msg).toContain('is still held by');
    const target = await launcher(n2, 'first');
    expect((await target.call('ADD')).code).toBe(0);
    await rig.expectHeld('10.22.', { '10.22.0.1': [nameOf(source), nameOf(target)] });
    await source.remove();
    await rig.expectHeld('10.22.', { '10.22.0.1': [nameOf(target)] });
    await target.remove();
    await rig.expectHeld('10.22.', { '10.22.0.1': [] });
    expect(await restarted.add()).toEqual(addresses);

    await api.request('DELETE', `${CLAIMS}/vm.data`);
    await claim('restored');
    await api.request('PATCH', `${CLAIMS}/restored/status`, { status: { ips: ['10.22.0.50/24'] } });
    await rig.expectHeld('10.22.0.50', { '10.22.0.50': [] });
    const rival = await rig.pod(n1, [{ name: net, ips: ['10.22.0.50'] }]);
    expect((await rival.refusal()).msg).toContain('reserved for IPAMClaim default/restored');
    await rival.deleteObject();
    expect(await (await launcher(n2, undefined, 'restored')).add()).toContain('10.22.0.50');
    // Replicas that name one claim are no virtual machine.
    expect((await (await launcher(n1, undefined, 'restored')).refusal()).msg).toContain('is still held by');
    expect(Object.keys(await rig.held('10.22.'))).toEqual(['10.22.0.1', '10.22.0.50']);
    await restarted.remove();
    await eventually(async () => expect(Object.keys(await rig.held('10.22.'))).toEqual(['10.22.0.50']));
  });
});

describe('a live network that changes its IPAM', () => {
  const hostLocal = (subnet) => ({
    type: 'host-local',
    dataDir: n1.ipam.dataDir,
    subnet,
    gateway: subnet.replace(/\d+\/\d+$/, '254'),
  });

  async function runningOn(net, count) {
    const pods = await Promise.all(Array.from({ length: count }, () => started(n1, net)));
    for (const pod of pods) await Promise.all([rig.expectReported(pod, pod.address), pod.report()]);
    return pods;
  }

  /** Once the node's agent has the new config, as it does within milliseconds. */
  async function change(net, ipam) {
    await rig.network(ipam, net);
    for (const node of rig.nodes)
      await eventually(() =>
        new Snapshot(node.layout).attachment(`default/${net}`).config.includes('"byway"'),
      );
  }

  test("running pods' addresses are not given again, are kept by their next sandboxes, and go with their pods", async () => {
    const net = await rig.network(hostLocal('10.30.0.0/24'));
    const [leaving, remade, terminating] = await runningOn(net, 3);
    await api.request('DELETE', terminating.path, { gracePeriodSeconds: 3600 });
    const status = JSON.stringify([{ name: `default/${net}`, interface: 'net1', ips: [remade.address] }]);
    const liar = await rig.pod(n2, net, { annotations: { [Annotation.NetworkStatus]: status } });
    await change(net, { range: '10.30.0.1-10.30.0.4/24' });

    const fresh = await started(n2, net);
    expect(fresh.address).toBe('10.30.0.4');
    const all = [leaving, remade, terminating, fresh];
    await rig.expectHeld('10.30.', Object.fromEntries(all.map((pod) => [pod.address, [nameOf(pod)]])));
    await liar.deleteObject();
    await remade.stop();
    expect(await (await remade.again()).add()).toEqual([remade.address]);
    await Promise.all([leaving.remove(), terminating.remove()]);
    await rig.expectHeld('10.30.', { [remade.address]: [nameOf(remade)], [fresh.address]: [nameOf(fresh)] });
  });

  test('a pod that lists more addresses than it asked for is given no more, and needs no agent to free them', async () => {
    const conditions = [{ type: 'Ready', status: 'True' }];
    await api.request('POST', '/api/v1/nodes', { metadata: { name: 'n3' }, status: { conditions } });
    const net = await rig.network({ range: '10.31.0.0/24' });
    const ips = [10, 11, 12].map((host) => `10.31.0.${host}`);
    const annotations = {
      [Annotation.NetworkStatus]: JSON.stringify([{ name: `default/${net}`, interface: 'net1', ips }]),
    };
    await api.request('POST', PODS, {
      metadata: { name: 'greedy', annotations: { ...annotations, [Annotation.Networks]: net } },
      spec: { nodeName: 'n3', containers: [{ name: 'main', image: 'none' }] },
    });
    const honest = await started(n1, [{ name: net, ips: ['10.31.0.1'] }]);
    await eventually(async () =>
      expect(Object.values(await rig.held('10.31.'))).toEqual([[nameOf(honest)], ['greedy']]),
    );
    await api.request('DELETE', `${PODS}/greedy`, { gracePeriodSeconds: 0 });
    await rig.expectHeld('10.31.', { [honest.address]: [nameOf(honest)] });
  });

  test('a pod that is on two attachments of one range has both its addresses adopted', async () => {
    const nets = [
      await rig.network(hostLocal('10.33.0.0/24')),
      await rig.network({ ...hostLocal('10.33.0.0/24'), rangeStart: '10.33.0.2' }),
    ];
    const [pod] = await runningOn(nets.join(), 1);
    for (const net of nets) await change(net, { range: '10.33.0.0/24' });
    await rig.expectHeld('10.33.', { '10.33.0.1': [nameOf(pod)], '10.33.0.2': [nameOf(pod)] });
  });

  test("what a pod writes about itself gives it neither a neighbour's address nor a range that is closed to it", async () => {
    const net = await rig.network(hostLocal('10.34.0.0/24'));
    const listing = (name, ips) => ({
      [Annotation.NetworkStatus]: JSON.stringify([{ name, interface: 'net1', ips }]),
    });
    const liar = await rig.pod(n2, net, { name: 'a-liar' });
    const [victim] = await runningOn(net, 1);
    await n2.agent.stop();
    await liar.report();
    await api.request('PATCH', liar.path, {
      metadata: { annotations: listing(`default/${net}`, [victim.address]) },
    });
    await rig.pod(n2, 'ghost,ghost', { annotations: listing('default/ghost', ['10.34.0.7', '10.34.0.8']) });
    const elsewhere = await rig.network({ range: '10.35.0.0/24' }, 'elsewhere', 'other-link');
    await rig.pod(n2, elsewhere, { annotations: listing('default/elsewhere', ['10.34.0.9']) });
    // Nor does a claim's name that no object can have hold up the others.
    const odd = await rig.pod(n2, [{ name: net, 'ipam-claim-reference': 'Not_A_Name' }], {
      annotations: listing(`default/${net}`, ['10.34.0.20']),
    });
    await rig.network({ range: '10.34.0.0/24' }, net);
    await rig.expectHeld('10.34.', { [victim.address]: [expect.any(String)], '10.34.0.20': [nameOf(odd)] });
    expect((await api.get(`${POD_ADDRESSES}/${victim.address}`)).spec.holders).toMatchObject([
      { contested: true },
    ]);
    await n2.startAgent();
    expect(await liar.add()).not.toContain(victim.address);
  });

  test('with no controller, the agent finds them itself', async () => {
    await rig.controller.stop();
    const net = await rig.network(hostLocal('10.32.0.0/24'));
    await runningOn(net, 2);
    await change(net, { range: '10.32.0.1-10.32.0.3/24' });
    expect((await started(n2, net)).address).toBe('10.32.0.3');
    expect((await (await rig.pod(n2, net)).refusal()).msg).toContain('it is full');
    await rig.controller.start();
    await eventually(async () => expect(Object.keys(await rig.held('10.32.'))).toHaveLength(3));
  });
});

test('with the agent or the API server away a new address is "try later", and a rebooted pod keeps its own', async () => {
  const net = await rig.network({ range: '10.40.0.0/24' });
  const [survivor, fresh] = [await started(n1, net), await rig.pod(n1, net)];
  await api.stopApiServer();
  expect(await fresh.refusal()).toMatchObject({ code: 11, msg: expect.stringContaining('is out of reach') });

  // A reboot takes the namespaces, with no DEL, and the agent can't start to serve.
  await n1.agent.kill();
  await survivor.destroy();
  await n1.agent.start();
  await eventually(() => !n1.records().some(({ containerId }) => containerId === survivor.id));
  expect(await (await survivor.again()).add()).toEqual([survivor.address]);
  expect(await fresh.refusal()).toMatchObject({
    code: 11,
    msg: expect.stringMatching(/range 10\.40\.0\.0\/24 .* agent is not answering/),
  });

  await api.startApiServer();
  await n1.startAgent();
  expect(await fresh.add()).toEqual(['10.40.0.2']);
});
