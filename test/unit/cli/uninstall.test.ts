import { readPolicies } from '../../../src/cli/cluster/policies';
import { dependentsIn } from '../../../src/cli/uninstall/dependents';
import { describeIstioRestart } from '../../../src/cli/uninstall/istio';
import { describeKeptServices } from '../../../src/cli/uninstall/kept-services';
import { obstaclesIn } from '../../../src/cli/uninstall/obstacles';
import { asUninstallers, progressOf } from '../../../src/cli/uninstall/uninstallers';
import { AgentReport } from '../../../src/model/api/agent-lease';
import { Annotation } from '../../../src/model/api/names';
import { Networks, readPodNetwork } from '../../../src/model/api/pod-network';
import { policy, service } from '../../lab/manifests';

const INSTALLED_MS = Date.parse('2026-01-01T00:00:00Z');
const podSpec = (...args) => ({ containers: [{ name: 'agent', args }] });
const daemonSet = (...args) => ({
  metadata: { generation: 2 },
  spec: { template: { spec: podSpec(...args) } },
  status: { observedGeneration: 2, desiredNumberScheduled: 1 },
});
const ownPod = (command, status = {}) => ({
  metadata: { creationTimestamp: new Date(INSTALLED_MS + 5000).toISOString() },
  spec: podSpec(command),
  status,
});
const node = (placement, { reports = {}, ...more } = {}) => ({
  runtime: 'containerd://1.7.0',
  reachable: true,
  agent: { sinceMs: INSTALLED_MS, reports: { [AgentReport.Placement]: placement, ...reports } },
  pod: ownPod('agent'),
  ...more,
});
const userPod = (more = {}) => ({
  key: 'shop/web-1',
  nodeName: 'n1',
  requested: [],
  interfaces: [],
  startedAtMs: INSTALLED_MS + 1000,
  ...more,
});
function inShop(object) {
  return { ...object, metadata: { ...object.metadata, namespace: 'shop' } };
}
function facts(onNode, pod = undefined, more = {}) {
  const joined = readPodNetwork({ metadata: { name: 'data' }, spec: { attachments: ['*/data'] } });
  return {
    daemonSet: daemonSet('agent'),
    nodes: new Map([['n1', onNode]]),
    pods: pod ? [pod] : [],
    services: [inShop(service('web'))],
    servicesInOwnNamespaces: [],
    attachmentsInOwnNamespaces: [],
    networks: new Networks([joined], () => ({})),
    attachmentsNamingByway: [],
    attachmentsUsingIpam: [],
    ...more,
  };
}

const MULTUS = { reports: { [AgentReport.Multus]: 'thick' } };
const CRIO = { runtime: 'cri-o://1.34.0' };
const READY = { conditions: [{ type: 'Ready', status: 'True' }] };
const on = (attachment) => ({ requested: [attachment], interfaces: [{ attachment, isDefault: false }] });
const PENDING = { requested: ['shop/data'], nodeName: undefined, startedAtMs: undefined };

test("an Ingress's proxy is not to be deleted, as it would come back", () => {
  const proxy = userPod({ ...on('shop/data'), isIngressProxy: true });
  const [{ wayOn }] = obstaclesIn(facts(node('conflist'), proxy), undefined);
  expect(wayOn).toEqual([expect.stringContaining('ingress.enabled off')]);
});

test.each([
  ['an ordinary pod', node('conflist'), {}, undefined],
  ['a pod that Byway attached', node('conflist'), on('shop/other'), 'attached'],
  [
    'one that only its report shows',
    node('none', MULTUS),
    { report: { attached: true, links: [] } },
    'attached',
  ],
  ['one that waits to be attached', node('conflist'), PENDING, 'attached'],
  ['one that waits for Multus', node('none', MULTUS), PENDING, undefined],
  ['one that asked before Byway was there', node('conflist'), { requested: ['shop/data'] }, undefined],
  ["Multus's pod on a Service's network", node('none', MULTUS), on('shop/data'), 'served'],
  ['the same through a PodNetwork', node('none', MULTUS), on('guest/data'), 'served'],
  ["Multus's pod with an address of Byway's", node('none', MULTUS), { hasAddress: true }, 'addressed'],
  ["Multus's pod on another network", node('none', MULTUS), on('shop/other'), undefined],
  ["Multus's pod where no agent ever ran", node('none', { agent: undefined }), on('shop/data'), undefined],
  ['an ordinary pod under CRI-O', node('conflist', CRIO), {}, 'called'],
  ['one that is older than Byway', node('conflist', CRIO), { startedAtMs: INSTALLED_MS - 1000 }, undefined],
  ['one where Byway is in no conflist', node('none', { ...CRIO, ...MULTUS }), {}, undefined],
  ['an ordinary pod under the auxiliary chain', node('auxiliary', MULTUS), {}, 'called'],
  ['one from before the uninstaller', node('auxiliary', { pod: ownPod('uninstall') }), {}, 'called'],
  [
    'one from after it',
    node('auxiliary', { pod: ownPod('uninstall') }),
    { startedAtMs: INSTALLED_MS + 9000 },
    undefined,
  ],
  ['one on a node that is done', node('auxiliary', { pod: ownPod('uninstall', READY) }), {}, undefined],
])('whether Byway is needed by %s', (_, onNode, pod, kind) => {
  expect(dependentsIn(facts(onNode, userPod(pod)))[0]?.kind).toBe(kind);
});

test.each([
  ['db', 'other', ['shop/web-1: the MultiNetworkPolicy shop/deny isolates it']],
  ['web', 'other', []],
  ['db', 'third', []],
])("whether a policy for the app %s on %s makes Multus's pod stand in the way", (app, network, items) => {
  const pod = userPod({ ...on('shop/other'), namespace: 'shop', labels: { app: 'db' } });
  const policies = readPolicies([inShop(policy('deny', { app, network }))]);
  const obstacles = obstaclesIn(facts(node('none', MULTUS), pod, { policies }), undefined);
  expect(obstacles.flatMap((each) => each.items)).toEqual(items);
});

describe('what stands in the way', () => {
  const reporting = (annotation, text) => node('conflist', { reports: { [annotation]: text } });
  const metrics = { servicesInOwnNamespaces: [{ metadata: { namespace: 'byway-system', name: 'metrics' } }] };
  const entry = { attachmentsNamingByway: ['shop/data'] };
  const ipam = { attachmentsUsingIpam: ['shop/data'] };

  test.each([
    [
      facts(node('conflist'), userPod({ ...on('shop/data'), owner: 'ReplicaSet web' })),
      'shop/web-1 (ReplicaSet web): Byway attached its networks',
      true,
    ],
    [facts(node('conflist', { reachable: false })), 'n1', true],
    [facts(reporting(AgentReport.OthersConfigs, '["/net.d/10.conflist"]')), 'n1: /net.d/10.conflist', true],
    [facts(reporting(AgentReport.WrongPaths, 'It is elsewhere.')), 'n1: It is elsewhere.', undefined],
    [facts(node('none', MULTUS), undefined, entry), 'shop/data', undefined],
    [facts(node('none', MULTUS), undefined, ipam), 'shop/data', undefined],
    [facts(node('conflist'), undefined, metrics), 'byway-system/metrics', undefined],
    [
      facts(node('conflist'), undefined, { attachmentsInOwnNamespaces: ['byway-gateways/edge'] }),
      'byway-gateways/edge',
      undefined,
    ],
    [facts(node('conflist', { pod: undefined })), 'n1', undefined],
    [facts(node('conflist'), undefined, { daemonSet: undefined }), 'n1', undefined],
  ])('case %# names it, and says whether --wait goes on', (cluster, item, canWait) => {
    expect(obstaclesIn(cluster, undefined).map((each) => [each.items, each.canWait])).toEqual([
      [[item], canWait],
    ]);
  });

  test.each([
    [
      'a pod that is being deleted',
      facts(node('conflist'), userPod({ ...on('shop/data'), terminating: true })),
    ],
    ["an attachment's entry without Multus", facts(node('conflist'), undefined, entry)],
    ["an attachment's IPAM without Multus", facts(node('conflist'), undefined, ipam)],
    ["a Service in the release's namespace, which Helm keeps", facts(node('conflist'), undefined, metrics)],
  ])('not %s', (_, cluster) => {
    expect(obstaclesIn(cluster, { name: 'byway', namespace: 'byway-system' })).toEqual([]);
  });
});

test("once the uninstall has begun, taking a Service's label off is no way on", () => {
  const wayOn = (command) =>
    obstaclesIn(
      facts(node('none', MULTUS), userPod(on('shop/data')), { daemonSet: daemonSet(command) }),
      undefined,
    )[0].wayOn;
  expect([wayOn('agent'), wayOn('uninstall')]).toEqual([
    [expect.stringContaining('label')],
    ['Delete or restart them.'],
  ]);
});

describe('the uninstallers', () => {
  const container = (status) => ({ containerStatuses: [{ name: 'agent', restartCount: 0, ...status }] });
  const NO_IMAGE = container({ state: { waiting: { reason: 'ImagePullBackOff' } } });
  const FAILED = container({ lastState: { terminated: { exitCode: 1, message: 'byway: wrong paths\n' } } });

  test.each([
    ['are done when Ready', { pod: ownPod('uninstall', READY) }, true, []],
    ['are not done while a Ready agent remains', { pod: ownPod('agent', READY) }, false, []],
    ['are not done between two pods', { pod: undefined }, false, []],
    ['are not done without their image', { pod: ownPod('uninstall', NO_IMAGE) }, false, []],
    [
      'have nothing to do where the image never ran',
      { pod: ownPod('uninstall', NO_IMAGE), agent: undefined },
      true,
      [],
    ],
    ['fail with their last words', { pod: ownPod('uninstall', FAILED) }, false, ['n1: byway: wrong paths']],
    ["don't fail with an agent's", { pod: ownPod('agent', FAILED) }, false, []],
  ])('%s', (_, more, finished, failures) => {
    const nodes = new Map([['n1', node('conflist', more)]]);
    expect(progressOf(daemonSet('uninstall'), nodes)).toMatchObject({ finished, failures });
  });

  test('that have failed stop the next uninstall before it changes more', () => {
    const failed = node('conflist', { pod: ownPod('uninstall', FAILED) });
    const obstacles = obstaclesIn(facts(failed, undefined, { daemonSet: daemonSet('uninstall') }), undefined);
    expect(obstacles.map(({ items, canWait }) => [items, canWait])).toEqual([
      [['n1: byway: wrong paths'], undefined],
    ]);
  });

  test("get the agents' paths in either spelling, and no other flag", () => {
    const agents = daemonSet(
      'agent',
      '--cni-bin-dir',
      '/k3s/bin',
      '--install',
      '--state-dir=/s',
      '--backend',
      'auto',
    );
    expect(asUninstallers(agents).spec.template.spec.containers[0].args.slice(4)).toEqual([
      '--cni-bin-dir',
      '/k3s/bin',
      '--state-dir=/s',
    ]);
  });
});

test.each([
  [{}, []],
  [
    { annotations: { [Annotation.Selector]: 'app=web' }, spec: { selector: undefined } },
    ['spec.selector in place of'],
  ],
  [{ spec: { selector: undefined } }, ['EndpointSlices must list']],
  [{ annotations: { [Annotation.Visibility]: 'namespace' } }, ['NetworkPolicy']],
  [
    { spec: { externalIPs: ['192.0.2.1'], ports: [{ nodePort: 30080 }] } },
    ['spec.externalIPs', 'node ports'],
  ],
  [{ spec: { loadBalancerClass: 'byway.dev/edge' } }, ['spec.loadBalancerClass']],
])('a kept Service with %j needs its label removed, and %j', (options, needs) => {
  const lines = describeKeptServices([inShop(service('web', options))]);
  expect(lines.filter((line) => line.startsWith('    '))).toEqual(
    needs.map((need) => expect.stringContaining(need)),
  );
  expect(lines.at(-1)).toMatch(/kubectl label services .* service\.kubernetes\.io\/service-proxy-name-$/);
});

test("it says to restart Istio's installer where that patched Byway's conflist", () => {
  expect(describeIstioRestart(facts(node('conflist')))).toEqual([]);
  const lines = describeIstioRestart(facts(node('conflist', { reports: { [AgentReport.Istio]: 'true' } })));
  expect(lines.join(' ')).toMatch(/on n1\..*rollout restart daemonset\/istio-cni-node$/);
});
