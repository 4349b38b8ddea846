/** What the agent reports of pods' links and of the node's. */
import { Annotation } from '../../../src/model/api/names';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, service } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';
import { agentReport, annotationsOf, attachedPod, reportOf, runningPod } from '../../support/pod-reports';

let api,
  node,
  serial = 0;
beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  await node.startAgent();
});
afterAll(() => api?.stop());

/** Sooner than any audit of a pod that is no longer young, or that a restarted agent has audited once. */
const NOTIFIED = { timeoutMs: 10_000 };

/** A network on a parent link of its own, whose other end is `<name>-far`. */
async function network(config = (name) => ({ ...node.macvlan, master: name }), range = undefined) {
  const [name, subnet] = [`lan${++serial}`, `172.20.${serial}`];
  await node.site.ip(`link add ${name} up type veth peer name ${name}-far`, `link set ${name}-far up`);
  const ipam = { ...node.ipam, ranges: [[{ subnet: range ?? `${subnet}.0/24` }]] };
  await api.apply([
    attachment(name, { ...config(name), ipam }),
    service(name, { network: name, spec: { selector: undefined } }),
  ]);
  const vip = (await api.get(`/api/v1/namespaces/default/services/${name}`)).spec.clusterIP;
  return { name, vip, subnet };
}

const statesOf = async (pod) => (await reportOf(pod)).links.map(({ state }) => state);
const until = (pod, ...states) =>
  eventually(async () => expect(await statesOf(pod)).toEqual(states), NOTIFIED);
const untilWarned = (pod) =>
  eventually(async () => expect(await node.warnings(pod.id)).toContain('InterfaceDown'));
const versionOf = async (pod) =>
  (await api.get(`/api/v1/namespaces/default/pods/${pod.id}`)).metadata.resourceVersion;

async function upPod(networks) {
  const pod = await attachedPod(node, networks);
  await until(pod, ...networks.split(',').map(() => 'up'));
  return pod;
}

test('the report names each link, and is restored if it is edited', async () => {
  const { name, subnet } = await network();
  const pod = await upPod(name);
  const link = {
    attachment: `default/${name}`,
    interface: 'net1',
    state: 'up',
    addresses: [`${subnet}.2`],
    carries: ['IPv4'],
  };
  expect(await reportOf(pod)).toEqual({ uid: pod.uid, podIP: pod.address, links: [link], attached: true });

  await pod.run('ip address add fd20::2/64 dev net1 nodad');
  const both = { ...link, addresses: [`${subnet}.2`, 'fd20::2'], carries: ['IPv4', 'IPv6'] };
  await eventually(async () => expect((await reportOf(pod)).links).toEqual([both]), NOTIFIED);
  await api.kubectl(['annotate', 'pod', pod.id, `${Annotation.PodStatus}-`]);
  await eventually(async () => expect((await reportOf(pod)).links).toEqual([both]));
});

test.concurrent.each([
  ['its parent is set down', 'no-carrier', (name) => `link set ${name}`],
  ['its parent loses carrier', 'no-carrier', (name) => `link set ${name}-far`],
  ['it is set down', 'down', undefined],
])('a link is dead while %s', async (_, state, onNode) => {
  const { name, vip } = await network();
  const pod = await upPod(name);
  const set = (how) => (onNode ? node.site.ip(`${onNode(name)} ${how}`) : pod.run(`ip link set net1 ${how}`));
  await set('down');
  await until(pod, state);
  expect((await reportOf(pod)).links[0].carries).toEqual([]);
  await untilWarned(pod);
  await set('up');
  await until(pod, 'up');
  await eventually(async () => expect((await pod.programmed(vip)).route).toBe(true), NOTIFIED);
});

test.concurrent('a client that is on a network twice moves to the link that lives', async () => {
  const [first, second] = [await network(), await network()];
  const spec = { attachments: [first, second].map(({ name }) => `default/${name}`) };
  await api.apply([
    { apiVersion: 'byway.dev/v1alpha1', kind: 'PodNetwork', metadata: { name: first.name }, spec },
  ]);
  const pod = await upPod(`${first.name},${second.name}`);
  const untilBy = (link) =>
    eventually(
      async () => expect(await pod.run(`ip route show ${second.vip}`)).toContain(`dev ${link}`),
      NOTIFIED,
    );
  await untilBy('net1');
  await node.site.ip(`link set ${first.name} down`);
  await untilBy('net2');
});

test.concurrent('a veth is dead while its other end or its bridge is down', async () => {
  const { name } = await network((lan) => ({ type: 'bridge', bridge: `br-${lan}` }));
  const pod = await upPod(name);
  const [port] = JSON.parse(await node.site.run(['ip', '-json', 'link', 'show', 'master', `br-${name}`]));
  for (const link of [port.ifname, `br-${name}`]) {
    await node.site.ip(`link set ${link} down`);
    await until(pod, 'no-carrier');
    await node.site.ip(`link set ${link} up`);
    await until(pod, 'up');
  }
});

test.concurrent('a removed link returns with its address, and not with another', async () => {
  const { name, vip, subnet } = await network();
  const pod = await upPod(name);
  await pod.run('ip link delete net1');
  await until(pod, 'removed');
  await untilWarned(pod);
  await pod.run(`ip link add net1 up type veth peer name far; ip link set far up
    ip address add 192.0.2.2/24 dev net1`);
  await eventually(async () => expect((await pod.programmed(vip)).route).toBe(false));
  expect(await statesOf(pod)).toEqual(['removed']);
  await pod.run(`ip address add ${subnet}.2/24 dev net1`);
  await until(pod, 'up');
});

test.concurrent('a renamed link lives, and carries the Services under its new name', async () => {
  const { name, vip } = await network();
  const pod = await upPod(name);
  await pod.run('ip link set net1 down; ip link set net1 name storage; ip link set storage up');
  await eventually(
    async () => expect(await pod.run(`ip route show ${vip}`)).toContain('dev storage'),
    NOTIFIED,
  );
  await until(pod, 'up');
  expect((await reportOf(pod)).links[0].interface).toBe('net1');
});

test.concurrent('a link that is bridged to a guest lives for as long as it has carrier', async () => {
  const { name, subnet } = await network();
  const pod = await upPod(name);
  await pod.run(`ip link add k6t up type bridge; ip link set net1 down; ip address flush dev net1
    ip link set net1 name net1-nic address 02:00:00:00:00:09; ip link set net1-nic master k6t up
    ip link add net1 type veth peer name unused; ip address add ${subnet}.2/24 dev net1`);
  await until(pod, 'bridged');
  await node.site.ip(`link set ${name} down`);
  await until(pod, 'no-carrier');
});

test('a restart changes no report, and tells a link that went meanwhile from one that never was', async () => {
  const result = '{\\"cniVersion\\":\\"1.0.0\\",\\"ips\\":[{\\"address\\":\\"192.0.2.9/24\\"}]}';
  const dpdk = await network(() => node.plugin('dpdk', { ADD: `echo "${result}"` }));
  const { name } = await network();
  const [steady, linkless] = [await upPod(name), await attachedPod(node, dpdk.name)];
  await until(linkless, 'none');
  const before = [await versionOf(steady), await versionOf(linkless)];
  await node.agent.stop();
  const unseen = await attachedPod(node, name);
  await unseen.run('ip link delete net1');
  await node.startAgent();
  await until(unseen, 'removed');
  await untilWarned(unseen);
  expect([await versionOf(steady), await versionOf(linkless)]).toEqual(before);
  expect(await node.warnings(linkless.id)).toEqual([]);
});

test('a link that comes back without its addresses stays dead until it has one, also after a restart', async () => {
  const [four, six] = [await network(), await network(undefined, 'fd21::/64')];
  const [bounced, flushed, userSpace] = [
    await upPod(six.name),
    await upPod(four.name),
    await upPod(four.name),
  ];
  await userSpace.run('ip address flush dev net1');
  await eventually(async () => expect((await reportOf(userSpace)).links[0].addresses).toEqual([]));
  await flushed.run('ip link set net1 down; ip address flush dev net1');
  await userSpace.run('ip link set net1 down');
  await eventually(async () => expect((await reportOf(flushed)).links[0].addressLost).toBe(true));
  await until(userSpace, 'down');

  await node.agent.stop();
  for (const pod of [bounced, flushed, userSpace])
    await pod.run('ip link set net1 down; ip link set net1 up');
  await node.startAgent();
  await Promise.all([until(bounced, 'no-address'), until(flushed, 'no-address'), until(userSpace, 'up')]);
  await eventually(async () =>
    expect(
      await api.kubectl(['get', 'events', '--field-selector', `involvedObject.name=${bounced.id}`]),
    ).toContain('has lost its addresses'),
  );
  await bounced.run('ip address add fd21::2/64 dev net1 nodad');
  await flushed.run(`ip address add ${four.subnet}.2/24 dev net1`);
  await Promise.all([until(bounced, 'up'), until(flushed, 'up')]);
});

test("a pod with no room for its report gets an Event, and is not the node's problem", async () => {
  const pod = await runningPod(node, (await network()).name);
  const used = Object.entries(await annotationsOf(pod))
    .flat()
    .join('').length;
  await api.request('PATCH', `/api/v1/namespaces/default/pods/${pod.id}`, {
    metadata: { annotations: { pad: 'x'.repeat(256 * 1024 - used - 'pad'.length) } },
  });
  expect(await pod.call('ADD')).toMatchObject({ code: 0 });
  await eventually(async () => expect(await node.warnings(pod.id)).toContain('ReportRefused'));
  expect(node.agent.logs()).not.toContain('it may not write');
  expect((await agentReport(node))['byway.dev/problem']).toBeUndefined();
  await api.request('DELETE', `/api/v1/namespaces/default/pods/${pod.id}?gracePeriodSeconds=0`);
});

test('a pod that floods its notifications is still followed, and so are the others', async () => {
  const { name, vip } = await network();
  const [noisy, quiet] = [await upPod(name), await upPod(name)];
  const flaps = `for i in $(seq 150); do echo link set net1 down; echo link set net1 up; done | ip -batch -`;
  // Frozen, so that the socket overflows and the link looks as it did. Its routes are gone all the same.
  await node.agent.signal('STOP');
  await noisy.run(flaps).finally(() => node.agent.signal('CONT'));
  await eventually(async () => expect((await noisy.programmed(vip)).route).toBe(true), NOTIFIED);
  await Promise.all([noisy.run(`${flaps}; ip link set net1 down`), quiet.run('ip link set net1 down')]);
  await Promise.all([until(noisy, 'down'), until(quiet, 'down')]);
});

test('a pod that is being deleted gets no Event, and its namespace is let go', async () => {
  const { name } = await network();
  const [pod, witness] = [await upPod(name), await upPod(name)];
  await api.request('DELETE', `/api/v1/namespaces/default/pods/${pod.id}?gracePeriodSeconds=600`);
  await pod.run('ip link delete net1');
  await until(pod, 'removed');
  await witness.run('ip link delete net1');
  await untilWarned(witness);
  expect(await node.warnings(pod.id)).toEqual([]);

  await node.site.run(['sh', '-c', `ip link add witness type veth peer name inside netns ${pod.netns}`]);
  await pod.destroy();
  await eventually(async () => expect(await node.site.run(['ip', 'link'])).not.toContain('witness'));
});

test("the Lease names missing parents and the host's unusable links until they come", async () => {
  await node.startAgent('--host-network', 'default/typo:dta0');
  const untilReports = (warning, parents) =>
    eventually(async () => {
      const report = await agentReport(node);
      expect(report['byway.dev/warnings']).toEqual(warning && expect.stringContaining(warning));
      expect(JSON.parse(report['byway.dev/missing-parents'])).toEqual(parents);
    });
  await untilReports('does not exist', []);
  expect(node.agent.logs()).toMatch(/"warn".*--host-network names the link \\"dta0/);
  await api.apply(['dta0', 'uplink'].map((master) => attachment(master, { ...node.macvlan, master })));
  await untilReports('does not exist', ['dta0', 'uplink']);
  // The kernel tells of a new name only if the link is up.
  await node.site.ip(
    'link add dta0 type veth peer name dta1',
    'link set dta1 up',
    'link property add dev dta1 altname uplink',
  );
  await untilReports('is down', []);
  await node.site.ip('link set dta0 up');
  await untilReports('has no address', []);
  await node.site.ip('address add 172.20.1.200/24 dev dta0');
  await untilReports('the attachment default/typo, which does not exist', []);
  await api.apply([attachment('typo', node.macvlan)]);
  await untilReports(undefined, []);
  await node.site.ip('link delete dta0');
  await untilReports('does not exist', ['dta0', 'uplink']);
});

test('a policy that refuses the report lets network-status through, and the Lease says so', async () => {
  const { name } = await network();
  const metadata = { name: 'byway-agent-pods' };
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods/status'] },
  ];
  const validations = [
    { expression: `!('${Annotation.PodStatus}' in object.metadata.?annotations.orValue({}))` },
  ];
  await node.podObject('trial', { address: '10.244.1.2' });
  await api.apply([
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: { matchConstraints: { resourceRules }, validations },
    },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: metadata.name, validationActions: ['Deny'] },
    },
  ]);
  const trial = { metadata: { annotations: { [Annotation.PodStatus]: '' } } };
  await eventually(() =>
    expect(
      api.request('PATCH', '/api/v1/namespaces/default/pods/trial/status?dryRun=All', trial),
    ).rejects.toThrow(`ValidatingAdmissionPolicy '${metadata.name}'`),
  );

  const pod = await attachedPod(node, name);
  await eventually(async () => expect((await annotationsOf(pod))[Annotation.NetworkStatus]).toContain(name));
  await eventually(async () =>
    expect((await agentReport(node))['byway.dev/problem']).toContain(Annotation.PodStatus),
  );
  await api.kubectl(['delete', 'validatingadmissionpolicybinding', metadata.name]);
  await eventually(async () => expect(await statesOf(pod)).toEqual(['up']));
  await eventually(async () => expect((await agentReport(node))['byway.dev/problem']).toBeUndefined());
});
