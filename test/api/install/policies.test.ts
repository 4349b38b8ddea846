import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { IMAGE_NAME as IMAGE } from '../../../build/container-image';
import { ROOT } from '../../../build/paths';
import { connect } from '../../../src/kube/client';
import { Resources } from '../../../src/kube/resources';
import { ADDRESS_CONDITION } from '../../../src/model/api/address-condition';
import { agentLeaseName } from '../../../src/model/api/agent-lease';
import { Annotation, GATEWAY_NAMESPACE, SYSTEM_NAMESPACE } from '../../../src/model/api/names';
import { startControlPlane } from '../../lab/control-plane';
import { eventually } from '../../support/eventually';

const PODS = '/api/v1/namespaces/default/pods';
const GATEWAYS = `/api/v1/namespaces/${GATEWAY_NAMESPACE}/pods`;
const STATUS = { metadata: { annotations: { [Annotation.NetworkStatus]: '[]' } } };

let api, agent;
const agentOn = async (node) =>
  connect({ kubeconfig: await api.kubeconfigFor(SYSTEM_NAMESPACE, 'byway-agent', { node }) }, {});
const patchPod = (name, patch, client = agent) =>
  client.patch(Resources.pods, { namespace: 'default', name, subresource: 'status' }, patch);
const writeLease = (name) =>
  agent.apply(Resources.leases, { metadata: { namespace: SYSTEM_NAMESPACE, name }, spec: {} });

let addresses = 0;
const createAddress = (client, spec) =>
  client.create(Resources.podAddresses, {
    metadata: { name: `10.0.0.${++addresses}` },
    spec: { address: `10.0.0.${addresses}/24`, ...spec },
  });

function gateway(spec = {}, container = {}, security = {}) {
  const capabilities = { drop: ['ALL'], add: ['NET_ADMIN', 'NET_RAW'] };
  const securityContext = { runAsNonRoot: true, capabilities, ...security };
  const containers = [{ name: 'gateway', image: IMAGE, securityContext, ...container }];
  return {
    metadata: { name: 'g' },
    spec: { serviceAccountName: 'default', automountServiceAccountToken: false, containers, ...spec },
  };
}
const tryGateway = (pod) => api.request('POST', `${GATEWAYS}?dryRun=All`, pod);

beforeAll(async () => {
  api = await startControlPlane({ controllerManager: false });
  await api.kubectl(['apply', '-f', join(ROOT, 'conf/byway.yaml')]);
  for (const namespace of ['default', GATEWAY_NAMESPACE]) {
    await api.request('POST', `/api/v1/namespaces/${namespace}/serviceaccounts`, {
      metadata: { name: 'default' },
    });
  }
  for (const name of ['n1', 'n2']) await api.request('POST', '/api/v1/nodes', { metadata: { name } });
  for (const [name, nodeName] of [['own', 'n1'], ['bare', 'n1'], ['other', 'n2'], ['unscheduled']]) {
    const metadata =
      name === 'own' ? { name, labels: { app: 'web' }, annotations: { note: 'kept' } } : { name };
    await api.request('POST', PODS, {
      metadata,
      spec: { nodeName, containers: [{ name: 'c', image: 'i' }] },
    });
  }
  agent = await agentOn('n1');
  // The API server takes a moment to load each policy.
  await eventually(async () => {
    await expect(patchPod('other', STATUS)).rejects.toThrow('byway-agent-pods');
    await expect(writeLease('probe')).rejects.toThrow('byway-agent-leases');
    await expect(createAddress(agent, { holders: [] })).rejects.toThrow('byway-agent-addresses');
    await expect(tryGateway(gateway({ hostPID: true }))).rejects.toThrow('byway-gateways');
  });
});
afterAll(() => api?.stop());

describe("with an agent's token", () => {
  describe.each([Annotation.NetworkStatus, Annotation.PodStatus])('%s', (key) => {
    const annotated = (value) => ({ metadata: { annotations: { [key]: value } } });

    test.each(['own', 'bare'])("can be set and removed on its node's pod %s", async (name) => {
      expect(await patchPod(name, annotated('[]'))).toMatchObject(annotated('[]'));
      const removed = await patchPod(name, annotated(null));
      expect(removed.metadata.annotations?.[key]).toBeUndefined();
    });

    test.each(['other', 'unscheduled'])('is denied on pod %s', async (name) => {
      await expect(patchPod(name, annotated('[]'))).rejects.toThrow('only the pods of its own node');
    });
  });

  test('the condition that lists its addresses can be set, and leaves the others', async () => {
    const target = { namespace: 'default', name: 'own', subresource: 'status' };
    const ready = { type: 'Ready', status: 'False' };
    await api.request('PATCH', '/api/v1/namespaces/default/pods/own/status', {
      status: { conditions: [ready] },
    });
    const own = { type: ADDRESS_CONDITION, status: 'True', message: '{}' };
    const patch = { status: { conditions: [own] } };
    await expect(patchPod('own', patch)).rejects.toThrow('only the annotation');
    const { status } = await agent.patch(Resources.pods, target, patch, undefined, 'strategic-merge');
    expect(status.conditions).toEqual(expect.arrayContaining([own, ready].map(expect.objectContaining)));
  });

  test('every pod is denied if the token names no node', async () => {
    await expect(patchPod('own', STATUS, await agentOn())).rejects.toThrow('only the pods of its own node');
  });

  test.each([
    ['a new annotation', { metadata: { annotations: { [Annotation.Networks]: 'storage' } } }],
    ["another annotation of Byway's", { metadata: { annotations: { [Annotation.Gateways]: '[]' } } }],
    ['a changed annotation', { metadata: { annotations: { note: 'changed' } } }],
    ['a removed annotation', { metadata: { annotations: { note: null } } }],
    ['a changed label', { metadata: { labels: { app: 'db' } } }],
    ['removed labels', { metadata: { labels: null } }],
    ['a finalizer', { metadata: { finalizers: ['example.com/hold'] } }],
    ["the pod's address", { status: { podIP: '10.0.0.9', podIPs: [{ ip: '10.0.0.9' }] } }],
    ['readiness', { status: { conditions: [{ type: 'Ready', status: 'True' }] } }],
  ])('%s is denied', async (_, patch) => {
    await expect(patchPod('own', patch)).rejects.toThrow('only the annotation');
  });

  test("the pod's spec is denied", async () => {
    const patch = { spec: { activeDeadlineSeconds: 1 } };
    await expect(agent.patch(Resources.pods, { namespace: 'default', name: 'own' }, patch)).rejects.toThrow(
      'cannot patch resource "pods"',
    );
  });

  test('its own Lease can be made and renewed', async () => {
    const { metadata } = await writeLease(agentLeaseName('n1'));
    expect((await writeLease(agentLeaseName('n1'))).metadata.uid).toBe(metadata.uid);
  });

  test.each([agentLeaseName('n2'), 'byway-controller'])('the Lease %s is denied', async (name) => {
    await expect(writeLease(name)).rejects.toThrow('only the Lease of its own node');
  });
});

describe(`in ${GATEWAY_NAMESPACE}`, () => {
  const volume = (source) => ({ volumes: [{ name: 'v', ...source }] });

  test.each([
    ['another image', gateway({}, { image: 'busybox' }), 'only the image'],
    [
      'an init container of another image',
      gateway({ initContainers: [{ name: 'i', image: 'x' }] }),
      'only the image',
    ],
    ['the default token', gateway({ automountServiceAccountToken: undefined }), 'no token'],
    [
      'a projected token',
      gateway(volume({ projected: { sources: [{ serviceAccountToken: { path: 't' } }] } })),
      'no token',
    ],
    ['a whole Secret', gateway(volume({ secret: { secretName: 's' } })), 'only emptyDir'],
    [
      "a Secret's other key",
      gateway(volume({ secret: { secretName: 's', items: [{ key: 'token', path: 'password' }] } })),
      'only emptyDir',
    ],
    [
      'a Secret as its environment',
      gateway({}, { envFrom: [{ secretRef: { name: 's' } }] }),
      'from a Secret',
    ],
    [
      "a Secret's key in a variable",
      gateway({}, { env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 's', key: 'token' } } }] }),
      'from a Secret',
    ],
    ['a host path', gateway(volume({ hostPath: { path: '/' } })), 'only emptyDir'],
    ["the host's network", gateway({ hostNetwork: true }), "none of the host's"],
    ["the host's IPC", gateway({ hostIPC: true }), "none of the host's"],
    ['a host port', gateway({}, { ports: [{ containerPort: 80, hostPort: 80 }] }), "none of the host's"],
    ['privilege', gateway({}, {}, { privileged: true }), 'at most NET_ADMIN'],
    ['root', gateway({}, {}, { runAsNonRoot: undefined }), 'runAsNonRoot'],
    ['the default capabilities', gateway({}, {}, { capabilities: undefined }), 'drop ALL'],
    [
      'SYS_ADMIN',
      gateway({}, {}, { capabilities: { drop: ['ALL'], add: ['SYS_ADMIN'] } }),
      'at most NET_ADMIN',
    ],
  ])('a pod with %s is denied', async (_, pod, message) => {
    await expect(tryGateway(pod)).rejects.toThrow(message);
  });

  test("a gateway starts, can't change its image, and outlives an upgrade's new pin", async () => {
    await tryGateway(
      gateway(volume({ secret: { secretName: 's', items: [{ key: 'password', path: 'p' }] } })),
    );
    const env = [
      { name: 'A', value: 'a' },
      { name: 'B', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    ];
    await api.request('POST', GATEWAYS, gateway(volume({ emptyDir: {} }), { env }));
    const swap = [{ op: 'replace', path: '/spec/containers/0/image', value: 'busybox' }];
    await expect(api.request('PATCH', `${GATEWAYS}/g`, swap, 'application/json-patch+json')).rejects.toThrow(
      'only the image',
    );
    const debug = { spec: { ephemeralContainers: [{ name: 'debug', image: 'busybox' }] } };
    await expect(api.request('PATCH', `${GATEWAYS}/g/ephemeralcontainers`, debug)).rejects.toThrow(
      'only the image',
    );

    const input = readFileSync(join(ROOT, 'conf/byway.yaml'), 'utf8').replaceAll(IMAGE, `${IMAGE}-next`);
    await api.kubectl(['apply', '-f', '-'], { input });
    await eventually(() => expect(tryGateway(gateway())).rejects.toThrow(`${IMAGE}-next`));
    const labelled = { metadata: { labels: { role: 'standby' } } };
    expect(await api.request('PATCH', `${GATEWAYS}/g`, labelled)).toMatchObject(labelled);
  });
});

describe("an agent's PodAddresses", () => {
  const holder = (node, namespace = 'default') => ({
    node,
    namespace,
    pod: `on-${node}`,
    uid: node,
    interface: 'net1',
    since: '2026-01-01T00:00:00Z',
  });
  const [own, other] = [holder('n1'), holder('n2')];
  const claim = { kind: 'IPAMClaim', namespace: 'default', name: 'vm' };
  const ordinal = { kind: 'StatefulSet', namespace: 'default', name: 'db', ordinal: 0 };
  const [source, target] = [other, own].map((each) => ({ ...each, instance: 'vm' }));
  const holding = (...holders) => ({ spec: { holders } });
  const DELETE = undefined;

  /** An administrator makes the object, and the agent of n1 changes it. */
  async function change(spec, patch) {
    const { metadata } = await createAddress(await connect({ kubeconfig: api.kubeconfig }, {}), spec);
    await (patch
      ? agent.patch(Resources.podAddresses, metadata, patch)
      : agent.delete(Resources.podAddresses, metadata));
  }

  test("it creates them for its own node's pods alone", async () => {
    await createAddress(agent, { holders: [own] });
    await createAddress(agent, { holders: [own], reservedFor: ordinal });
    for (const spec of [
      { holders: [other] },
      { holders: [own, other], reservedFor: claim },
      { reservedFor: ordinal },
      { holders: [own], reservedFor: { ...ordinal, namespace: 'other' } },
    ])
      await expect(createAddress(agent, spec)).rejects.toThrow('byway-agent-addresses');
    await expect(createAddress(await agentOn(undefined), { holders: [own] })).rejects.toThrow(
      'byway-agent-addresses',
    );
  });

  test.each([
    ['free its own', { holders: [own] }, DELETE],
    ['release a reserved one', { holders: [own], reservedFor: ordinal }, holding()],
    ['take up a reserved one', { reservedFor: ordinal }, holding(own)],
    ['join a migration', { holders: [other], reservedFor: claim }, holding(other, own)],
    ['leave a migration', { holders: [own, other], reservedFor: claim }, holding(other)],
    ['join a migration without a claim', { holders: [source] }, holding(source, target)],
    ['leave a migration without a claim', { holders: [source, target] }, holding(source)],
  ])('it may %s', (_what, spec, patch) => expect(change(spec, patch)).resolves.toBeUndefined());

  test.each([
    ["free another node's", { holders: [other] }, DELETE],
    ["take another node's", { holders: [other] }, holding(own)],
    ["share another node's", { holders: [other], reservedFor: ordinal }, holding(other, own)],
    ["share another node's pod's", { holders: [other] }, holding(other, own)],
    ["share another guest's", { holders: [source] }, holding(source, { ...target, instance: 'x' })],
    [
      "share a guest's with another namespace",
      { holders: [source] },
      holding(source, { ...target, namespace: 'x' }),
    ],
    ["release another node's", { holders: [own, other], reservedFor: claim }, holding(own)],
    [
      "rewrite another node's holder",
      { holders: [own, other], reservedFor: claim },
      holding(own, { ...other, uid: 'x' }),
    ],
    ['hand its own to another node', { holders: [own] }, holding(other)],
    ['free a reserved one', { reservedFor: ordinal }, DELETE],
    ['free a reserved one that it holds', { holders: [own], reservedFor: ordinal }, DELETE],
    ['give a reserved one to another namespace', { reservedFor: ordinal }, holding(holder('n1', 'other'))],
    [
      'relabel a reserved one',
      { holders: [own], reservedFor: ordinal },
      { metadata: { labels: { a: 'b' } } },
    ],
  ])('it may not %s', (_what, spec, patch) =>
    expect(change(spec, patch)).rejects.toThrow('byway-agent-addresses'),
  );

  test('nobody changes what one is reserved for', () =>
    expect(change({ holders: [own], reservedFor: ordinal }, { spec: { reservedFor: null } })).rejects.toThrow(
      'immutable',
    ));
});
