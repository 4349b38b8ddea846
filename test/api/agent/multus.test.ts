/** Byway as a guest of a Multus that has `defaultNetworks`. The test does what Multus does. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { Annotation } from '../../../src/model/api/names';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, service, userSlice } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';
import { reportOf, runningPod } from '../../support/pod-reports';

const ADDRESSES = { mgmt: '192.168.60.2', data: '192.168.50.2' };
const vips = {};
let api, node;

async function addService(name) {
  await api.apply([
    service(name, { network: name, spec: { selector: undefined } }),
    userSlice(name, ['203.0.113.9']),
  ]);
  vips[name] = (await api.get(`/api/v1/namespaces/default/services/${name}`)).spec.clusterIP;
}

beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  mkdirSync(node.site.path('/var/lib/cni/multus/results'), { recursive: true });
  // Their configs say nothing of subnets.
  await api.apply(
    ['mgmt', 'data'].map((name) => attachment(name, { type: 'macvlan', ipam: { type: 'dhcp' } })),
  );
  for (const name of ['mgmt', 'data']) await addService(name);
  await node.startAgent();
});
afterAll(() => api?.stop());

const plug = (pod, ifname, address) =>
  pod.run(`ip link add ${ifname} up type veth peer name far-${ifname}; ip link set far-${ifname} up
    ip address add ${address}/24 dev ${ifname}`);

async function podWith(networks, links = { net1: ADDRESSES.mgmt, net2: ADDRESSES.data }) {
  const pod = await runningPod(node, networks);
  for (const [ifname, address] of Object.entries(links)) await plug(pod, ifname, address);
  return pod;
}

function writeStatus(pod, ...entries) {
  const status = [
    { name: 'cluster', interface: 'eth0', ips: [pod.address], default: true },
    ...entries.map(([name, ifname, more]) => ({
      name: `default/${name}`,
      interface: ifname,
      ips: [ADDRESSES[name]],
      ...more,
    })),
  ];
  return api.request('PATCH', `/api/v1/namespaces/default/pods/${pod.id}`, {
    metadata: { annotations: { [Annotation.NetworkStatus]: JSON.stringify(status) } },
  });
}

const writeCache = (name, content) =>
  writeFileSync(node.site.path(`/var/lib/cni/multus/${name}`), JSON.stringify(content));
const BOTH = [
  ['mgmt', 'net1'],
  ['data', 'net2'],
];
const AUXILIARY = [
  { attach: false, runtimeConfig: undefined, prevResult: { cniVersion: '1.0.0' } },
  { CNI_IFNAME: 'net3' },
];

/** By which link a network's Service is reached: `refused`, or `eth0` if Byway has nothing to do with it. */
async function wayTo(pod, network) {
  const link = /dev (\S+)/.exec(await pod.run(`ip route show ${vips[network]}`))?.[1];
  if (link !== undefined) return link;
  const failure = await pod.run(`timeout 1 bash -c ': >/dev/tcp/${vips[network]}/80' 2>&1 || true`);
  return failure.includes('Connection refused') ? 'refused' : 'eth0';
}

const waysOf = async (pod) => [await wayTo(pod, 'mgmt'), await wayTo(pod, 'data')];
const untilWays = (pod, ...ways) => eventually(async () => expect(await waysOf(pod)).toEqual(ways));
const add = async (pod, ...call) => expect(await pod.call('ADD', ...call)).toMatchObject({ code: 0 });
const routerOf = async (pod) =>
  /default via (\S+)/.exec(await pod.run('ip -4 route show table all proto 98'))?.[1];

test.concurrent(
  'in the auxiliary chain, the first packet takes the link after the default networks',
  async () => {
    const pod = await podWith('data');
    await add(pod, ...AUXILIARY);
    expect(await wayTo(pod, 'data')).toBe('net2');
    await writeStatus(pod, ...BOTH);
    await untilWays(pod, 'net1', 'net2');
  },
);

test.concurrent.each(['data', undefined])(
  'after Multus, ADD has the agent read network-status (asking for %s)',
  async (networks) => {
    const pod = await podWith(networks);
    await writeStatus(pod, ...BOTH);
    await add(pod, { attach: false });
    expect(await waysOf(pod)).toEqual(['net1', 'net2']);
  },
);

test.concurrent('a network whose link is unsure is refused until network-status says', async () => {
  const pod = await podWith('data');
  await add(pod, { attach: false });
  expect(await wayTo(pod, 'data')).toBe('refused');
  await eventually(async () =>
    expect((await reportOf(pod)).links).toMatchObject([{ interface: '', carries: [] }]),
  );
  await writeStatus(pod, ...BOTH);
  await untilWays(pod, 'net1', 'net2');
  await eventually(async () => expect((await reportOf(pod)).links).toHaveLength(2));
});

test.concurrent('a wrong "network" key that nothing gives away is corrected by network-status', async () => {
  const pod = await podWith('mgmt', { net1: ADDRESSES.mgmt });
  await add(pod, { network: 'default/data' }, { CNI_IFNAME: 'net1' });
  await writeStatus(pod, ['mgmt', 'net1']);
  await untilWays(pod, 'net1', 'eth0');
  await pod.call('DEL', {}, { CNI_IFNAME: 'net1' });
  expect(
    node.records().filter(({ containerId, origin }) => containerId === pod.id && origin === 'observed'),
  ).toEqual([]);
});

test.concurrent(
  "a hot-plugged link that takes an unplugged one's name never carries the old network",
  async () => {
    const pod = await podWith('data', { net1: ADDRESSES.data });
    await add(pod, AUXILIARY[0], { CNI_IFNAME: 'net2' });
    await writeStatus(pod, ['data', 'net1']);
    await pod.run('ip link delete net1');
    await plug(pod, 'net1', ADDRESSES.mgmt);
    await eventually(async () => expect((await reportOf(pod)).links).toMatchObject([{ state: 'removed' }]));
    await eventually(async () => expect(await wayTo(pod, 'data')).toBe('refused'));
    await writeStatus(pod, ['mgmt', 'net1']);
    await untilWays(pod, 'net1', 'eth0');

    await writeStatus(pod);
    await eventually(async () => expect((await reportOf(pod)).links).toEqual([]));
    await untilWays(pod, 'eth0', 'eth0');
  },
);

test.concurrent("a pod whose default entry is OVN-Kubernetes' user-defined network is adopted", async () => {
  const pod = await podWith('data', { net1: ADDRESSES.data, 'ovn-udn1': '10.20.2.5' });
  const status = [
    { name: 'ovn-kubernetes', interface: 'eth0', ips: [pod.address] },
    { name: 'ovn-kubernetes', interface: 'ovn-udn1', ips: ['10.20.2.5'], default: true },
    { name: 'default/data', interface: 'net1', ips: [ADDRESSES.data] },
  ];
  await api.request('PATCH', `/api/v1/namespaces/default/pods/${pod.id}`, {
    metadata: { annotations: { [Annotation.NetworkStatus]: JSON.stringify(status) } },
  });
  await untilWays(pod, 'eth0', 'net1');
});

test.concurrent('network-status makes no secondary link of the primary interface', async () => {
  const pod = await podWith('mgmt', { net1: ADDRESSES.mgmt });
  await writeStatus(pod, ['mgmt', 'net1'], ['data', 'eth0'], ['data', 'net7', { ips: [pod.address] }]);
  await eventually(async () =>
    expect((await reportOf(pod)).links).toMatchObject([{ attachment: 'default/mgmt' }]),
  );
});

test.concurrent.each([
  [
    'host-local',
    { type: 'host-local', subnet: '192.168.70.0/24', gateway: '192.168.70.254' },
    '192.168.70.254',
  ],
  [
    'implied',
    { type: 'host-local', ranges: [[{ subnet: '192.168.71.0/24' }, { subnet: '192.168.70.0/24' }]] },
    '192.168.70.1',
  ],
  [
    'whereabouts',
    { type: 'whereabouts', range: '192.168.70.0/24', gateway: '192.168.70.253' },
    '192.168.70.253',
  ],
  [
    'static',
    { type: 'static', addresses: [{ address: '192.168.70.2/24', gateway: '192.168.70.252' }] },
    '192.168.70.252',
  ],
])('an adopted pod gets the gateway of an attachment that comes later: %s', async (name, ipam, router) => {
  await addService(name);
  const pod = await podWith(name, { net1: '192.168.70.2' });
  await writeStatus(pod, [name, 'net1', { ips: ['192.168.70.2'] }]);
  await eventually(() => reportOf(pod));
  await api.apply([attachment(name, { type: 'macvlan', ipam })]);
  await eventually(async () => expect(await routerOf(pod)).toBe(router));
});

test.concurrent("an adopted pod gets network-status's gateway", async () => {
  const pod = await podWith('data', { net1: ADDRESSES.data });
  await writeStatus(pod, ['data', 'net1', { gateway: ['<nil>', '192.168.50.77'] }]);
  await eventually(async () => expect(await routerOf(pod)).toBe('192.168.50.77'));
});

test("with the agent down, Multus's cache gives the first packet its link and its gateway", async () => {
  await node.agent.stop();
  const pod = await podWith('data@foo', { net1: ADDRESSES.mgmt, foo: ADDRESSES.data });
  const delegates = [
    { Name: 'cluster' },
    { Name: 'default/mgmt' },
    { Name: 'default/data', ifnameRequest: 'foo' },
  ];
  writeCache(pod.id, [...delegates, { Name: 'auxchain' }]);
  const ips = [{ address: `${ADDRESSES.data}/24`, gateway: '192.168.50.99' }];
  writeCache(`results/data-${pod.id}-foo`, { result: { cniVersion: '1.0.0', ips } });
  await add(pod, ...AUXILIARY);
  expect([await waysOf(pod), await routerOf(pod)]).toEqual([['net1', 'foo'], '192.168.50.99']);

  const plain = await podWith(undefined, {});
  await add(plain, { attach: false });
  writeCache(plain.id, [delegates[0], { Name: 'auxchain' }]);
  await add(plain, AUXILIARY[0], { CNI_IFNAME: 'net1' });
  expect(node.records().filter(({ containerId }) => containerId === plain.id)).toEqual([]);
});
