/** The plugin plans from the snapshot's files, and the agent from its memory. The test writes what the controller would. */
import fc from 'fast-check';
import { Annotation, GATEWAY_NAMESPACE, Label, MANAGER } from '../../../src/model/api/names';
import { kernelState } from '../../kernel/proxy/rig/state';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, service } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';

const BYWAY = '/apis/byway.dev/v1alpha1';
const NETWORKS = ['a', 'b'];

let api,
  node,
  serial = 0;
beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  await node.controller.stop();
  await api.kubectl(['create', 'namespace', GATEWAY_NAMESPACE]);
});
afterAll(() => api?.stop());

const addressesOf = (network, host) => {
  const subnet = NETWORKS.indexOf(network) + 1;
  return [`172.30.${subnet}.${host}`, `fd30:${subnet}::${host}`];
};

const anyService = fc.record({
  network: fc.constantFrom(...NETWORKS),
  hosts: fc.shuffledSubarray([11, 12, 13, 14]),
  protocols: fc.subarray(['TCP', 'UDP'], { minLength: 1 }),
  visibility: fc.constantFrom(undefined, undefined, 'namespace', 'dmz'),
  sessionAffinity: fc.constantFrom('None', 'ClientIP'),
  exposure: fc.constantFrom(undefined, 'Cluster', 'Local', 'Local'),
  sourceRanges: fc.constantFrom(undefined, ['10.0.0.0/8', 'fd00::/8']),
});
const anyCluster = fc.record({
  services: fc.array(anyService, { minLength: 1, maxLength: 4 }),
  isOneNetwork: fc.boolean(),
  isDmz: fc.boolean(),
  bandwidth: fc.constantFrom(0, 1e7),
});

function slicesOf(namespace, name, { network, protocols }, hosts) {
  return ['IPv4', 'IPv6'].map((addressType, family) => ({
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: {
      namespace,
      name: `${name}-${family}`,
      labels: { [Label.ServiceName]: name, [Label.SliceManagedBy]: MANAGER },
    },
    addressType,
    ports: protocols.map((protocol) => ({ name: protocol.toLowerCase(), protocol, port: 8080 })),
    endpoints: hosts.map((host) => ({ addresses: [addressesOf(network, host)[family]] })),
  }));
}

/** Makes a namespace of Services, one of clients, and a balancer with one gateway on this node. */
async function create({ services, isOneNetwork, isDmz, bandwidth }) {
  const name = `case${++serial}`;
  const inCase = (object) => ({ ...object, metadata: { ...object.metadata, namespace: name } });
  const labels = isDmz ? { [Label.Dmz]: 'true' } : {};
  for (const metadata of [{ name }, { name: `${name}-clients`, labels }])
    await api.request('POST', '/api/v1/namespaces', { metadata });
  await api.apply(NETWORKS.map((network) => inCase(attachment(network, { plugins: [node.macvlan] }))));
  if (isOneNetwork) {
    const spec = { attachments: NETWORKS.map((network) => `${name}/${network}`) };
    await api.apply([{ apiVersion: 'byway.dev/v1alpha1', kind: 'PodNetwork', metadata: { name }, spec }]);
  }

  const ports = [];
  for (const [index, sketch] of services.entries()) {
    const { network, protocols, visibility, sessionAffinity, exposure, sourceRanges } = sketch;
    const object = inCase(service(`s${index}`, { network }));
    if (visibility) object.metadata.annotations[Annotation.Visibility] = visibility;
    Object.assign(object.spec, {
      ipFamilyPolicy: 'RequireDualStack',
      ports: protocols.map((protocol) => ({ name: protocol.toLowerCase(), protocol, port: 80 })),
      sessionAffinity,
      ...(exposure && {
        type: 'LoadBalancer',
        externalTrafficPolicy: exposure,
        loadBalancerSourceRanges: sourceRanges,
      }),
    });
    const { metadata } = await api.request('POST', `/api/v1/namespaces/${name}/services`, object);
    await api.apply(slicesOf(name, `s${index}`, sketch, [...sketch.hosts, 10]));
    const reference = { namespace: name, name: metadata.name, uid: metadata.uid, port: 80 };
    if (exposure)
      ports.push(...protocols.map((protocol) => ({ protocol, port: 80 + index, service: reference })));
  }

  const gateway = await api.request('POST', `/api/v1/namespaces/${GATEWAY_NAMESPACE}/pods`, {
    metadata: { name },
    spec: { nodeName: 'n1', containers: [{ name: 'main', image: 'none' }] },
  });
  const { uid } = gateway.metadata;
  await api.apply([
    { apiVersion: 'byway.dev/v1alpha1', kind: 'LoadBalancer', metadata: { name }, spec: { className: name } },
  ]);
  const share = { id: name, type: 'LoadBalancer', bandwidth, addresses: addressesOf('a', 130), ports };
  await api.request('PATCH', `${BYWAY}/loadbalancers/${name}/status`, {
    status: {
      network: `${name}/a`,
      routerID: 1,
      members: [{ name, uid, admitted: true, mac: '02:00:00:00:00:09', addresses: addressesOf('a', 9) }],
      shares: [share],
    },
  });
  return { name, uid };
}

/** A pod to which Multus has attached these networks, with the same links and addresses each time. */
async function add(attachments, namespace, pod, uid) {
  const sandbox = await node.sandbox(attachments.join());
  for (const [index, name] of attachments.entries()) {
    const link = `net${index + 1}`;
    const [ipv4, ipv6] = addressesOf(name.split('/')[1], 100);
    await sandbox.run(`ip link add ${link} up type veth peer name p-${link}; ip link set p-${link} up
      ip address add ${ipv4}/24 dev ${link}; ip address add ${ipv6}/64 dev ${link} nodad`);
  }
  const CNI_ARGS = `K8S_POD_NAMESPACE=${namespace};K8S_POD_NAME=${pod};K8S_POD_UID=${uid}`;
  expect(await sandbox.call('ADD', { attach: false }, { CNI_ARGS })).toMatchObject({ code: 0, stderr: '' });
  return sandbox;
}

/** A backend, a client in another namespace, and the gateway. */
function addPods({ name, uid }) {
  const both = NETWORKS.map((network) => `${name}/${network}`);
  return Promise.all([
    add(both, name, 'backend', 'backend'),
    add(both, `${name}-clients`, 'client', 'client'),
    add([both[0]], GATEWAY_NAMESPACE, name, uid),
  ]);
}

async function stateOf(sandbox) {
  const more =
    'tc class show dev net1 | sort; cat /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding';
  return { ...(await kernelState({ sh: (command) => sandbox.run(command) })), more: await sandbox.run(more) };
}

const handlesOf = (sandbox) => sandbox.run('nft --handle list ruleset | grep -o "^table.*"');

test('the plugin alone and the agent leave the same kernel state, and the next agent rewrites neither', async () => {
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(anyCluster, async (cluster) => {
      const made = await create(cluster);
      await node.startAgent();
      const byAgent = await addPods(made);
      // The backends' order now depends on their history.
      for (const [index, sketch] of cluster.services.entries())
        await api.apply(slicesOf(made.name, `s${index}`, sketch, sketch.hosts));
      const departed = /172\.30\.\d\.10\b|fd30:\d::10\b/;
      for (const sandbox of byAgent)
        await eventually(async () => expect(await sandbox.run('nft list ruleset')).not.toMatch(departed));
      await node.agent.stop();

      const byPlugin = await addPods(made);
      const expected = await Promise.all(byAgent.map(stateOf));
      expect(await Promise.all(byPlugin.map(stateOf))).toEqual(expected);
      for (const word of ['byway-return', 'ranges-', 'htb', 'affinity', 'refused-'])
        if (JSON.stringify(expected).includes(word)) seen.add(word);

      const pods = [...byAgent, ...byPlugin];
      await node.startAgent();
      await eventually(async () => (await node.metric('pods')) === pods.length);
      for (const sandbox of pods)
        expect(await sandbox.call('CHECK', { attach: false })).toMatchObject({ code: 0, stderr: '' });
      expect(await node.metric('applies_total{how="whole"}')).toBe(0);
      await node.agent.stop();
      for (const sandbox of pods) await sandbox.call('DEL');
    }),
    { seed: 20_261_230, numRuns: 6, endOnFailure: true },
  );
  expect([...seen].sort()).toEqual(['affinity', 'byway-return', 'htb', 'ranges-', 'refused-']);
}, 240_000);

describe('with a running agent', () => {
  const web = { network: 'a', hosts: [11], protocols: ['TCP'], sessionAffinity: 'None' };
  let made, backend, client, gateway;
  beforeAll(async () => {
    const services = [{ ...web, exposure: 'Cluster', visibility: 'dmz' }, web];
    made = await create({ services, isOneNetwork: true, isDmz: false, bandwidth: 1e7 });
    await node.startAgent();
    [backend, client, gateway] = await addPods(made);
  });

  test("a new Service on a balancer reloads neither the gateway nor its namespace's pods", async () => {
    const { name } = made;
    const before = await Promise.all([gateway, backend].map(handlesOf));
    const whole = await node.metric('applies_total{how="whole"}');
    const spec = {
      type: 'LoadBalancer',
      externalTrafficPolicy: 'Local',
      loadBalancerSourceRanges: ['10.9.0.0/16'],
    };
    const { metadata } = await api.request('PATCH', `/api/v1/namespaces/${name}/services/s1`, { spec });
    const { status } = await api.get(`${BYWAY}/loadbalancers/${name}`);
    const ports = [
      { protocol: 'TCP', port: 80, service: { namespace: name, name: 's1', uid: metadata.uid, port: 80 } },
    ];
    status.shares.push({ ...status.shares[0], id: 'second', addresses: addressesOf('a', 131), ports });
    await api.request('PATCH', `${BYWAY}/loadbalancers/${name}/status`, { status });

    await eventually(async () => expect(await gateway.run('nft list ruleset')).toContain('10.9.0.0/16'));
    await eventually(async () => expect(await backend.run('nft list tables')).toContain('byway-return'));
    expect(await handlesOf(gateway)).toBe(before[0]);
    expect(await handlesOf(backend)).toContain(before[1]);
    expect(await node.metric('applies_total{how="whole"}')).toBe(whole);
  });

  test('a gateway leaves out an endpoint at a port that another namespace closes', async () => {
    const [address] = addressesOf('a', 11);
    const close = (namespace, port) => {
      const closed = { namespace, ports: [{ protocol: 'TCP', first: port, last: port }] };
      const entries = [{ attachment: `${made.name}/b`, selectors: [], closed, addresses: [address] }];
      const metadata = { name: 'peers-11' };
      return api.apply([{ apiVersion: 'byway.dev/v1alpha1', kind: 'PeerSlice', metadata, entries }]);
    };
    for (const [namespace, port, forwards] of [
      ['other', 8080, false],
      ['other', 8081, true],
      ['other', 8080, false],
      [made.name, 8080, true],
    ]) {
      await close(namespace, port);
      await eventually(async () =>
        expect((await gateway.run('nft list table ip byway')).includes(`${address} . 8080`)).toBe(forwards),
      );
    }
  });

  test("a new namespace has no pod planned anew, and a new label only that namespace's pods", async () => {
    const planned = () => node.metric('programming_duration_seconds_count');
    const { clusterIP } = (await api.get(`/api/v1/namespaces/${made.name}/services/s0`)).spec;
    const reaches = async () =>
      (await client.run('nft list map ip byway services-0')).includes(`${clusterIP} `);
    expect(await reaches()).toBe(false);
    const before = await planned();
    for (const name of ['one', 'two'])
      await api.request('POST', '/api/v1/namespaces', { metadata: { name } });
    // It comes by the same watch, and so after those.
    const metadata = { labels: { [Label.Dmz]: 'true' } };
    await api.request('PATCH', `/api/v1/namespaces/${made.name}-clients`, { metadata });
    await eventually(reaches);
    expect((await planned()) - before).toBe(1);
  });
});
