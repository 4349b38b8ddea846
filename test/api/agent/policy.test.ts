/** Policies on one node, from a pod's ADD on, with the agent there and away. */
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { Annotation } from '../../../src/model/api/names';
import { podPath, policiesPath } from '../../../src/state/policy-snapshot';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, policy, service } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';
import { attachedPod, reportOf, runningPod } from '../../support/pod-reports';

const PODS = '/api/v1/namespaces/default/pods';
const POLICIES = '/apis/k8s.cni.cncf.io/v1beta1/namespaces/default/multi-networkpolicies';
const FROM_FRIENDS = { ingress: [{ from: [{ podSelector: { matchLabels: { app: 'friend' } } }] }] };
let api, node;

beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  mkdirSync(node.site.path('/var/lib/cni/multus/results'), { recursive: true });
  await eventually(() => api.get(POLICIES));
  await api.apply([
    ...['data', 'other'].map((name) => attachment(name, { ...node.macvlan, name: 'shared' })),
    attachment('dpdk', node.plugin('dpdk', { ADD: `echo '{"cniVersion":"1.0.0"}'` })),
    policy('friends', { app: 'db', network: 'data,dpdk', ...FROM_FRIENDS }),
  ]);
  await node.startAgent();
});
afterAll(() => api?.stop());

const patch = (pod, metadata) => api.request('PATCH', `${PODS}/${pod.id}`, { metadata });
const addressOf = async (pod) => (await pod.links()).net1[0];
const hasTable = async (pod) => (await pod.run('nft list tables')).includes('byway-policy');
const inSnapshot = (pod) => eventually(() => existsSync(podPath(node.layout, `default/${pod.id}`)));

/** A closed port's refusal shows that the packet got through. */
async function expectFate(isAllowed, from, to) {
  const command = `timeout ${isAllowed ? 5 : 0.3} bash -c ': >/dev/tcp/${await addressOf(to)}/9' 2>&1 || true`;
  expect((await from.run(command)).includes('Connection refused')).toBe(isAllowed);
}

async function labelled(app, networks = 'data') {
  const pod = await runningPod(node, networks);
  await patch(pod, { labels: { app } });
  await eventually(async () => {
    const file = node.site.run(['cat', `${node.stateDir}/snapshot/pods/default_${pod.id}.json`]);
    expect(await file).toContain(`"app":"${app}"`);
  });
  return pod;
}

async function added(pod, ...call) {
  expect(await pod.call('ADD', ...call)).toMatchObject({ code: 0, stderr: '' });
  return pod;
}

test('a policy holds when ADD returns, follows labels, and counts what it drops', async () => {
  const [friend, stranger] = await Promise.all([labelled('friend').then(added), attachedPod(node, 'data')]);
  const db = await added(await labelled('db'));
  expect([await hasTable(db), await hasTable(stranger)]).toEqual([true, false]);
  await expectFate(false, stranger, db);
  await eventually(() => expectFate(true, friend, db));
  expect(await node.metric('policy_drops_total{by="ingress"}')).toBeGreaterThan(0);
  expect(await db.call('CHECK')).toMatchObject({ code: 0 });

  await patch(friend, { labels: { app: null } });
  await eventually(() => expectFate(false, friend, db));
  await patch(db, { labels: { app: null } });
  await eventually(async () => expect(await hasTable(db)).toBe(false));
});

test("a pod's annotations neither make a neighbour's address a peer, nor take it from its holder", async () => {
  const [db, friend, forger, stranger] = await Promise.all(
    ['db', 'friend', 'friend', 'stranger'].map((app) => labelled(app).then(added)),
  );
  await eventually(() => expectFate(true, friend, db));
  const peers = async () => JSON.stringify((await api.get('/apis/byway.dev/v1alpha1/peerslices')).items);
  // It would restore them.
  await node.agent.stop();
  for (const [pod, victim] of [
    [forger, stranger],
    [stranger, friend],
  ]) {
    const addresses = [await addressOf(victim)];
    const links = [{ attachment: 'default/data', interface: 'net1', state: 'up', addresses }];
    await patch(pod, {
      annotations: {
        [Annotation.NetworkStatus]: JSON.stringify([
          { name: 'default/data', interface: 'net1', ips: addresses },
        ]),
        [Annotation.PodStatus]: JSON.stringify({ uid: pod.uid, attached: true, links }),
      },
    });
  }
  // Once this has been published, so have those.
  await patch(db, { labels: { app: 'friend' } });
  await eventually(async () => expect(await peers()).toContain(`"${await addressOf(db)}"`));
  expect(await peers()).toContain(`"${await addressOf(friend)}"`);
  expect(await peers()).not.toContain(`"${await addressOf(stranger)}"`);
  await node.startAgent();
});

test('without the agent, a pod that the node has seen gets its policy, and one that it has not waits', async () => {
  const [friend, stranger] = await Promise.all(
    ['friend', 'stranger'].map((app) => labelled(app).then(added)),
  );
  const [db, seen] = await Promise.all([labelled('db'), labelled('web')]);
  const peerFiles = () => node.site.run(['sh', '-c', `cat ${node.stateDir}/snapshot/peers/*`]);
  const hex = Buffer.from((await addressOf(friend)).split('.')).toString('hex');
  await eventually(async () => expect(await peerFiles()).toContain(hex));
  await node.agent.stop();

  await Promise.all([added(db), added(seen)]);
  await expectFate(true, friend, db);
  await expectFate(false, stranger, db);
  expect([await hasTable(seen), (await db.call('CHECK')).code]).toEqual([false, 0]);
  const unseen = await runningPod(node, 'data');
  expect((await unseen.call('ADD')).answer).toMatchObject({ code: 11, msg: expect.stringMatching(/labels/) });
  expect(await unseen.links()).not.toHaveProperty('net1');
  await attachedPod(node, 'other');

  rmSync(policiesPath(node.layout, 'default'));
  expect((await (await runningPod(node, 'data')).call('ADD')).answer.msg).toMatch(/default\.json is damaged/);
  await db.run('nft flush chain inet byway-policy filter-prerouting');
  expect((await db.call('CHECK')).answer.msg).toMatch(/policies' rules were removed or changed/);

  await node.startAgent();
  await inSnapshot(unseen);
  await added(unseen);
  await eventually(() => expectFate(false, stranger, db));
});

test('a pod stops being a peer when its sandbox goes, with a DEL or without', async () => {
  const friends = await Promise.all([1, 2].map(() => labelled('friend').then(added)));
  const addresses = await Promise.all(friends.map(addressOf));
  const published = async () => {
    const { items } = await api.get('/apis/byway.dev/v1alpha1/peerslices');
    return addresses.filter((address) => JSON.stringify(items).includes(`"${address}"`));
  };
  await eventually(async () => expect(await published()).toEqual(addresses));
  await Promise.all([friends[0].call('DEL'), friends[1].destroy()]);
  await eventually(async () => expect(await published()).toEqual([]));
});

test("without the agent, an unknown pod waits for a restricted Service's named port, and for its networks", async () => {
  await api.apply([
    service('private', { network: 'other', annotations: { [Annotation.Visibility]: 'namespace' } }),
  ]);
  await eventually(async () =>
    expect(await node.site.run(['cat', `${node.stateDir}/snapshot/policies/default.json`])).toContain(
      'private',
    ),
  );
  const guest = await labelled('db');
  await guest.run('ip link add data0 up type veth peer name far');
  await node.agent.stop();
  const refusals = [
    (await runningPod(node, 'other')).call('ADD'),
    guest.call('ADD', { attach: false, runtimeConfig: undefined }),
  ];
  expect((await Promise.all(refusals)).map(({ answer }) => answer)).toMatchObject(
    [/its labels/, /its networks/].map((cause) => ({ code: 11, msg: expect.stringMatching(cause) })),
  );
  await api.kubectl(['delete', 'service', 'private']);
  await node.startAgent();
});

test('a pod that cannot be filtered starts, and it and its policy say so', async () => {
  const pod = await added(await labelled('db', 'dpdk'));
  for (const name of [pod.id, 'friends'])
    await eventually(async () => expect(await node.warnings(name)).toContain('PolicyNotEnforced'));
  await eventually(async () => expect((await reportOf(pod)).policyProblem).toMatch(/default\/dpdk.*DPDK/));
});

test.each([
  ['at ADD', (pod) => added(pod, { attach: false })],
  [
    'by network-status',
    (pod) => listOn(pod, 'data').then(() => added(pod, { attach: false, runtimeConfig: undefined })),
  ],
])(
  "under Multus, network-status can't move a link out of the policy where it was found %s",
  async (_, find) => {
    const pod = await labelled('db');
    await pod.run(
      'ip link add net1 up type veth peer name far; ip link set far up; ip address add 192.168.50.2/24 dev net1',
    );
    await find(pod);
    expect(await hasTable(pod)).toBe(true);
    await listOn(pod, 'other');
    await eventually(async () =>
      expect((await reportOf(pod)).links).toMatchObject([{ attachment: 'default/other' }]),
    );
    expect(await hasTable(pod)).toBe(true);
    const { conditions } = (await api.get(`${PODS}/${pod.id}`)).status;
    expect(JSON.parse(conditions[0].message).links).toEqual([
      { attachment: 'default/data', given: ['192.168.50.2'] },
    ]);
  },
);

function listOn(pod, network) {
  const status = [
    { name: 'cluster', interface: 'eth0', ips: [pod.address], default: true },
    { name: `default/${network}`, interface: 'net1', ips: ['192.168.50.2'] },
  ];
  return patch(pod, { annotations: { [Annotation.NetworkStatus]: JSON.stringify(status) } });
}

test('a damaged file is restored, and nothing stays of the last policy', async () => {
  const db = await added(await labelled('db'));
  writeFileSync(policiesPath(node.layout, 'default'), '{');
  await eventually(async () =>
    expect(await node.site.run(['cat', `${node.stateDir}/snapshot/policies/default.json`])).toContain(
      'friends',
    ),
  );
  await api.request('DELETE', `${POLICIES}/friends`);
  await eventually(async () => {
    const files = ['policies', 'pods', 'peers'].flatMap((name) =>
      readdirSync(`${node.layout.snapshot}/${name}`),
    );
    const { items } = await api.get('/apis/byway.dev/v1alpha1/peerslices');
    expect([files, items, await hasTable(db)]).toEqual([[], [], false]);
  });
});
