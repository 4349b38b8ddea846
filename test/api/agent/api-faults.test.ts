import { readFileSync } from 'node:fs';
import { isApiError, isNamespaceGone, NO_SUCH_RESOURCE, UNCONFIRMED_404 } from '../../../src/kube/api-error';
import { LeaderElector } from '../../../src/kube/leader-elector';
import { Informer } from '../../../src/kube/informer';
import { untilAborted } from '../../../src/kube/loops';
import { Resources } from '../../../src/kube/resources';
import { AgentReport } from '../../../src/model/api/agent-lease';
import { Annotation } from '../../../src/model/api/names';
import { Snapshot } from '../../../src/state/snapshot';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, service, userSlice } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { startApiProxy } from '../../support/api-proxy';
import { background, testDaemon } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { runningPod } from '../../support/pod-reports';
import { withWhereabouts } from '../../support/whereabouts';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases';
const CUSTOM = /^\w+ \/apis\/(k8s\.cni\.cncf\.io|byway\.dev)/;
const PLAIN = '404 page not found\n';
const STATUS = JSON.stringify({
  kind: 'Status',
  status: 'Failure',
  reason: 'NotFound',
  code: 404,
  details: {},
});
const DATA = { namespace: 'default', name: 'data' };

let api, node, proxy, daemon;
const stops = [];
beforeAll(async () => {
  api = await startControlPlane();
  [node, proxy] = await Promise.all([AgentNode.prepare(api), startApiProxy(api)]);
  daemon = await testDaemon(proxy.kubeconfig);
  const web = service('web', { network: 'data', spec: { selector: undefined } });
  await api.apply([attachment('data', node.macvlan), web, userSlice('web', [`${node.subnet}.250`])]);
  await node.startAgent('--kubeconfig', proxy.inside);
});
afterEach(() => Promise.all([proxy.mend(), ...stops.splice(0).map((stop) => stop())]));
afterAll(() => api?.stop());

const lease = () => api.get(`${LEASES}/agent-n1`);
const problem = async () => (await lease()).metadata.annotations[AgentReport.Problem];
const untilProblem = (pattern) => eventually(async () => expect(await problem()).toMatch(pattern));
const untilCurrent = () => eventually(async () => expect(await problem()).toBeUndefined());
const snapshot = () => new Snapshot(node.layout);

function inform(resource) {
  const informer = new Informer(daemon, { resource, optional: true, trim: () => ({}) });
  stops.push(background((signal) => informer.run(signal)));
  return informer;
}

describe("a proxy's answer", () => {
  const named = JSON.stringify({ ...JSON.parse(STATUS), details: { name: 'data', kind: 'routes' } });

  test.each([
    ['a plain 404', CUSTOM, PLAIN],
    ['a 404 like a Status', CUSTOM, STATUS],
    ['a 404 that names something else', CUSTOM, named],
    ['a 404 for the resource alone', /network-attachment-definitions/, PLAIN],
    ['a 404 for everything', /./, STATUS],
  ])('%s means neither "no such object" nor "no such resource"', async (_name, on, body) => {
    await proxy.answer(on, 404, body);
    const { client } = daemon;
    const failures = await Promise.all(
      [
        client.get(Resources.attachments, DATA),
        client.list(Resources.attachments),
        client.delete(Resources.attachments, DATA),
        client.patch(Resources.attachments, DATA, {}),
        client.create(Resources.attachments, { metadata: DATA }),
      ].map((call) => call.catch((error) => error)),
    );
    expect(failures.map((error) => error?.reason)).toEqual(Array(5).fill(UNCONFIRMED_404));
    expect(failures.filter(isNamespaceGone)).toEqual([]);
  });

  test.each(['', '<html>', '{}', STATUS])('a 200 with %j is no object and no deletion', async (body) => {
    await proxy.answer(CUSTOM, 200, body);
    await expect(daemon.client.get(Resources.attachments, DATA)).rejects.toThrow('unreadable answer');
    await expect(daemon.client.delete(Resources.attachments, DATA)).rejects.toThrow('unreadable answer');
  });

  test("the API server's own 404s are believed", async () => {
    const { client } = daemon;
    expect(await client.get(Resources.attachments, { ...DATA, name: 'none' })).toBeUndefined();
    expect(await client.get(Resources.attachments, { ...DATA, namespace: 'none' })).toBeUndefined();
    const homeless = client.create(Resources.attachments, { metadata: { ...DATA, namespace: 'none' } });
    expect(isNamespaceGone(await homeless.catch((error) => error))).toBe(true);
    for (const apiVersion of ['byway.dev/v1alpha1', 'byway.dev/v9', 'example.com/v1']) {
      const failure = await client
        .list({ apiVersion, kind: 'None', plural: 'nones' })
        .catch((error) => error);
      expect(isApiError(failure, NO_SUCH_RESOURCE)).toBe(true);
    }
  });
});

test('a filled cache outlasts a version that is turned off, and is emptied when the CRD went unseen', async () => {
  const resource = { apiVersion: 'example.com/v1', kind: 'Thing', plural: 'things' };
  const definition = { name: 'things.example.com' };
  const versions = (served) => [
    { name: 'v1', served, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
  ];
  const { client } = daemon;
  const spec = {
    group: 'example.com',
    scope: 'Cluster',
    names: { plural: 'things', kind: 'Thing' },
    versions: versions(true),
  };
  await client.create(Resources.definitions, { metadata: definition, spec });
  await eventually(() => client.create(resource, { metadata: { name: 'a' } }));
  const informer = inform(resource);
  await eventually(() => informer.size === 1);

  await client.patch(Resources.definitions, definition, { spec: { versions: versions(false) } });
  await proxy.answer(/^GET \/apis\/example.com.*watch/, 404, PLAIN);
  await eventually(() => expect(informer.health.problem(Infinity)).toContain('lacks this resource'));
  expect([informer.size, informer.absent]).toEqual([1, false]);

  await proxy.answer(/^GET \/apis\/example.com/, 404, PLAIN);
  await client.delete(Resources.definitions, definition);
  await eventually(() => informer.absent);
  expect([informer.size, informer.health.problem()]).toEqual([0, undefined]);
});

test('an attachment is reported missing even if only the first reads of it are answered in time', async () => {
  const read = /^GET .*network-attachment-definitions\/typo/;
  const answer = {
    ...JSON.parse(STATUS),
    details: { name: 'typo', group: 'k8s.cni.cncf.io', kind: 'network-attachment-definitions' },
  };
  await proxy.answer(read, 404, JSON.stringify(answer));
  const pod = await runningPod(node, 'typo');
  const added = pod.call('ADD');
  await eventually(async () => (await proxy.hits()) > 1, { intervalMs: 20 });
  await proxy.answer(read);
  expect(JSON.stringify(await added)).toContain('default/typo does not exist');
  await api.request('DELETE', `/api/v1/namespaces/default/pods/${pod.id}?gracePeriodSeconds=0`);
});

test('404s take nothing from a running agent, nor from one that starts among them', async () => {
  const pod = await node.pod('data');
  const [vip] = (await api.get('/api/v1/namespaces/default/services/web')).spec.clusterIPs;
  const intact = async () => {
    expect(snapshot().attachmentNames()).toEqual(['default/data']);
    for (const each of [pod, await node.pod('data')])
      expect(await each.programmed(vip)).toEqual({ rules: true, route: true });
  };
  await proxy.answer(CUSTOM, 404, PLAIN);
  await eventually(async () => (await proxy.hits()) > 20);
  await intact();

  await node.agent.stop();
  await api.request('PATCH', `${LEASES}/agent-n1?fieldManager=byway.dev`, {
    metadata: { annotations: { [Annotation.Gateways]: '[]' } },
  });
  await node.launchAgent('--kubeconfig', proxy.inside);
  await untilProblem(/^it can't follow .*network-attachment-definitions.*the answer was 404/);
  const { metadata, spec } = await lease();
  expect([spec.holderIdentity, metadata.annotations[Annotation.Gateways]]).toEqual(['n1', '[]']);
  await expect(node.fetch('/readyz')).rejects.toThrow('503');
  await intact();

  await proxy.mend();
  await eventually(() => node.fetch('/readyz'));
  await untilCurrent();
});

test('one watch that is refused puts the agent behind, and access still follows the annotation', async () => {
  await api.kubectl(['create', 'namespace', 'infra']);
  await api.apply([attachment('shared', node.macvlan)], 'infra');
  await eventually(() => snapshot().attachment('infra/shared') !== undefined);
  await proxy.answer(/network-attachment-definitions.*watch=true/, 403, '{"message":"forbidden here"}');
  await untilProblem(/^it can't follow network-attachment-definitions: .*forbidden here$/);
  const behind = (resource) => node.metric(`watch_behind{resource="${resource}"}`);
  expect([await behind('network-attachment-definitions'), await behind('services')]).toEqual([1, 0]);

  for (const [value, code] of [
    ['default', 0],
    [null, 1],
  ]) {
    await api.request(
      'PATCH',
      '/apis/k8s.cni.cncf.io/v1/namespaces/infra/network-attachment-definitions/shared',
      {
        metadata: { annotations: { [Annotation.AllowedNamespaces]: value } },
      },
    );
    expect(await (await node.sandbox('infra/shared')).call('ADD')).toMatchObject({ code });
  }

  const { currentAt } = snapshot().node;
  const { renewTime } = (await lease()).spec;
  await eventually(async () => (await lease()).spec.renewTime !== renewTime);
  await node.pod('data'); // Flushes the snapshot.
  expect(snapshot().node.currentAt).toBe(currentAt);

  await proxy.mend();
  await untilCurrent();
  await eventually(() => snapshot().node.currentAt > currentAt);
  expect(await behind('network-attachment-definitions')).toBe(0);
});

test("the leader's problem is on its Lease while it lasts", async () => {
  let reason = "it can't follow pods";
  const timing = { leaseSeconds: 15, renewDeadlineMs: 10_000, retryMs: 100 };
  const options = {
    lease: { namespace: 'byway-system', name: 'led' },
    identity: 'a',
    timing,
    problem: () => reason,
  };
  stops.push(background((signal) => new LeaderElector(daemon, options).run(untilAborted, signal)));
  const shown = async () => (await api.get(`${LEASES}/led`)).metadata.annotations?.[AgentReport.Problem];
  await eventually(async () => expect(await shown()).toBe(reason));
  reason = undefined;
  await eventually(async () => expect(await shown()).toBeUndefined());
});

describe('an ADD with whereabouts', () => {
  async function add(name, afterAdd?) {
    await api.apply([attachment(name, withWhereabouts(node, afterAdd))]);
    await eventually(() => snapshot().attachment(`default/${name}`) !== undefined);
    const { metadata } = await node.podObject(name, { address: '10.244.1.2', networks: name });
    const pod = await node.sandbox(name);
    const CNI_ARGS = `K8S_POD_NAMESPACE=default;K8S_POD_NAME=${name};K8S_POD_UID=${metadata.uid}`;
    return { pod, call: () => pod.call('ADD', {}, { CNI_ARGS }) };
  }

  async function expectRefusal({ pod, call }, cause) {
    const leases = node.leases();
    expect((await call()).answer).toMatchObject({ code: 11, msg: expect.stringContaining(cause) });
    expect([await pod.links(), node.leases()]).toEqual([{}, leases]);
    expect(node.records().filter(({ containerId }) => containerId === pod.id)).toEqual([]);
  }

  test('ends only when network-status has the address, and not without the API server', async () => {
    const attempt = await add('reported');
    await proxy.answer(/^\w+ \/api\/v1\/namespaces\/default\/pods/, 503);
    await expectRefusal(attempt, "can't reach the API server");
    expect(node.calls()).toEqual([]);

    await proxy.answer(/^PATCH .*\/pods\//, 403);
    await expectRefusal(attempt, "hasn't got it onto the pod");

    await proxy.mend();
    expect(await attempt.call()).toMatchObject({ code: 0 });
    const { annotations } = (await api.get('/api/v1/namespaces/default/pods/reported')).metadata;
    expect(annotations[Annotation.NetworkStatus]).toContain(`"${(await attempt.pod.links()).net1[0]}"`);
  });

  test.each([
    ['freezes', 'STOP'],
    ['dies', 'KILL'],
  ])('is undone if the agent %s meanwhile', async (name, signal) => {
    const pid = readFileSync(`${api.site.directory}/agent.pid`, 'utf8').trim();
    await expectRefusal(await add(name, `kill -${signal} ${pid}`), 'is not answering');
    if (signal === 'STOP') await node.agent.signal('CONT');
  });
});
