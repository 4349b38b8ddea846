/** Real outages, and what `byway explain` says during each. */
import { readFileSync } from 'node:fs';
import { EXECUTABLE } from '../../build/paths';
import { Annotation } from '../../src/model/api/names';
import { SERVICE_LIMITS } from '../../src/model/service/limits';
import { attempt } from '../lab/command';
import { attachment, BACKEND_PORT, pod, service, SERVICE_PORT } from '../lab/manifests';
import { PRIMARY_CONFLIST } from '../lab/node-config';
import { ask } from '../lab/traffic';
import { addressesOf, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { cluster, byway, newTenant } = useCluster();
const [n1, n2] = cluster.nodes;
const [agent1, agent2] = byway.agents;
const SILENT = { command: ['sleep', '3600'] };
const BRIEF = { terminationGracePeriodSeconds: 0 };

let tenant, guest;
/** What puts the cluster back after a row. */
const repairs = [];

beforeAll(async () => {
  [tenant, guest] = await Promise.all([newTenant('outages'), newTenant('guest')]);
  const open = tenant.network();
  open.metadata.annotations = { [Annotation.AllowedNamespaces]: guest.namespace };
  const target = (app, targetPort) => ({
    spec: { selector: { app }, ports: [{ port: SERVICE_PORT, targetPort }] },
  });
  const pods = [
    ...['client', 'down', 'removed', 'bare'].map((name) => pod(name, { node: 'n1' })),
    pod('web-n1', { app: 'web', node: 'n1' }),
    pod('web-n2', { app: 'web', node: 'n2' }),
    pod('mute', { app: 'mute', node: 'n2', container: SILENT }),
    ...['agent', 'frozen', 'controller'].map((app) => pod(app, { app, node: 'n2', spec: BRIEF })),
    pod('twin-client', { node: 'n1', networks: 'unshared', container: SILENT }),
    pod('twin', { app: 'twin', node: 'n2', networks: 'unshared' }),
  ];
  await tenant.apply(
    open,
    // Each node's host-local gives the same first address.
    attachment('unshared', guest.hostLocalMacvlan()),
    ...['web', 'mute', 'agent', 'frozen', 'controller'].map((name) => service(name)),
    service('twin', { network: 'unshared' }),
    service('elsewhere', target('web', BACKEND_PORT + 10)),
    service('private', {
      ...target('web', BACKEND_PORT),
      annotations: { [Annotation.Visibility]: 'namespace' },
    }),
    ...pods,
  );
  await guest.apply(pod('client', { node: 'n1', networks: `${tenant.namespace}/data` }));
  await Promise.all([guest.pod('client'), ...pods.map(({ metadata }) => tenant.pod(metadata.name))]);
});

afterEach(async () => {
  for (const repair of repairs.splice(0)) await repair();
  await byway.startAll();
  // An agent is ready a moment before it has taken its Lease back, and one that froze then would count as down.
  const lease = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases/agent-n1';
  await eventually(async () => (await cluster.get(lease)).spec.holderIdentity === 'n1');
});

function explain(name, from) {
  const target = `${tenant.namespace}/${name}:${SERVICE_PORT}`;
  return attempt([EXECUTABLE, 'explain', target, '--from', from, '--kubeconfig', cluster.kubeconfig]);
}

async function untilWorks(name, count = 1) {
  const addresses = await addressesOf(await tenant.pods(name, count));
  await untilReaches(await tenant.pod('client'), await tenant.vip(name), addresses);
}

const inPod = async (name, command) => (await tenant.pod(name)).run(command.split(' '));

/** Gives the Service another backend, and deletes the one of its name. */
async function replaceBackend(name) {
  await tenant.kubectl('patch', 'service', name, '-p', '{"spec":{"selector":{"app":"web"}}}');
  await tenant.kubectl('delete', 'pod', name);
}

test('a healthy path works, and what was checked is in order', async () => {
  await untilWorks('web', 2);
  await eventually(async () => {
    const { code, stdout } = await explain('web', 'client');
    expect(stdout).toMatch(/✓ Rules +\S+client is programmed, by net1\n/);
    expect(stdout).toMatch(/✓ Backend links +2 of 2 seen up/);
    expect(stdout).toMatch(/\nEvery step that was checked is in order.*\nNot checked: .*\n$/);
    expect(code).toBe(0);
  });
});

/** Each row ends in `Broken at step` with its reason, or else in a list of the unchecked that has its cause. */
const OUTAGES = [
  {
    outage: "the client's link is down",
    from: 'down',
    cause: () => inPod('down', 'ip link set net1 down'),
    says: /net1 of \S+down, .* is down[^]*"Client link": LinkDown/,
  },
  {
    outage: "the client's link is removed",
    from: 'removed',
    cause: () => inPod('removed', 'ip link delete net1'),
    says: /has been removed[^]*"Client link": LinkDown/,
  },
  {
    outage: "the client's link has no address",
    from: 'bare',
    cause: () => inPod('bare', 'ip -4 address flush dev net1'),
    says: /"Client link": AddressNotOnLink/,
  },
  {
    outage: "the client's node has its data link down",
    async cause() {
      repairs.push(
        () => n1.ip('link set data0 up'),
        () => untilWorks('web', 2),
      );
      await n1.ip('link set data0 down');
    },
    says: /has no carrier[^]*"Client link": LinkDown/,
  },
  {
    outage: "the only backend's node has its data link down",
    name: 'agent',
    async cause() {
      repairs.push(
        () => n2.ip('link set data0 up'),
        () => untilWorks('web', 2),
      );
      await n2.ip('link set data0 down');
    },
    says: /net1 of \S+agent, .* has no carrier[^]*Broken at step .*: LinkDown/,
  },
  {
    outage: 'client and backend have the same address',
    name: 'twin',
    from: 'twin-client',
    says: /172\.20\.\d+\.100\b[^]*Broken at step .*: DuplicateAddress/,
  },
  {
    outage: 'the target port is wrong',
    name: 'elsewhere',
    says: /No step fails, but .*WrongTargetPort.*\nNot checked: whether the backends listen on 8090/,
  },
  {
    outage: 'nothing listens',
    name: 'mute',
    says: /\nNot checked: whether the backends listen on 8080\/TCP/,
  },
  {
    outage: 'the client may not see the Service',
    name: 'private',
    ofGuest: true,
    says: /"Visibility": NotVisible/,
  },
  {
    outage: 'the client started before Byway',
    from: 'early',
    async cause() {
      const conflist = readFileSync(n1.path(PRIMARY_CONFLIST), 'utf8');
      const { plugins, ...rest } = JSON.parse(conflist);
      repairs.push(() => n1.writeFile(PRIMARY_CONFLIST, conflist));
      n1.writeFile(PRIMARY_CONFLIST, JSON.stringify({ ...rest, plugins: plugins.slice(0, -1) }));
      await tenant.apply(pod('early', { node: 'n1' }));
    },
    says: /starts before Byway.*\n +→ Recreate the pod[^]*"Client": ClientNotOnNetwork/,
  },
  {
    outage: 'the Service is too large',
    name: 'huge',
    cause() {
      const ports = Array.from({ length: SERVICE_LIMITS.ports + 1 }, (_, index) => ({
        name: `p${index}`,
        port: SERVICE_PORT + index,
        targetPort: BACKEND_PORT,
      }));
      repairs.push(() => tenant.kubectl('delete', 'service', 'huge'));
      const huge = service('huge', { spec: { selector: { app: 'agent' }, ports } });
      return cluster.request('POST', `/api/v1/namespaces/${tenant.namespace}/services`, huge);
    },
    failure: /refused/,
    says: /"Service": ServiceTooLarge/,
  },
  {
    outage: "the nodes' data links aren't connected",
    async cause() {
      const [{ link_index: index }] = JSON.parse(await n2.run(['ip', '-json', 'link', 'show', 'data0']));
      const ports = JSON.parse(await cluster.site.run(['ip', '-json', 'link']));
      const { ifname, master } = ports.find(({ ifindex }) => ifindex === index);
      repairs.push(
        () => cluster.site.ip(`link set ${ifname} master ${master}`),
        () => untilWorks('web', 2),
      );
      await cluster.site.ip(`link set ${ifname} nomaster`);
    },
    says: /\nNot checked: .*the network between n1 and n2/,
  },
  {
    outage: "one backend's link is down, and so is its agent",
    async cause() {
      repairs.push(() => inPod('web-n2', 'ip link set net1 up'));
      await agent2.stop();
      await inPod('web-n2', 'ip link set net1 down');
    },
    says: /the agent on n2 is down[^]*unconfirmed.*\nNot checked: the link of web-n2/,
  },
  {
    outage: "the backend is replaced while the client's agent is down",
    name: 'agent',
    cause: () => agent1.stop().then(() => replaceBackend('agent')),
    says: /"Agent": AgentDown/,
  },
  {
    outage: "the backend is replaced while the client's agent is frozen",
    name: 'frozen',
    async cause() {
      repairs.push(() => agent1.signal('CONT'));
      await agent1.signal('STOP');
      await replaceBackend('frozen');
    },
    says: /the agent on n1 has(n't been heard from| been silent)[^]*unconfirmed/,
  },
  {
    outage: 'the backend is replaced while the controller is down',
    name: 'controller',
    cause: () => byway.controller.stop().then(() => replaceBackend('controller')),
    says: /"Controller": ControllerDown/,
  },
];

test.each(OUTAGES)('when $outage, explain says so', async (row) => {
  const { name = 'web', from = 'client', ofGuest, cause, failure = /./, says } = row;
  await cause?.();
  const owner = ofGuest ? guest : tenant;
  const [client, vip] = await Promise.all([owner.pod(from), tenant.vip(name)]);
  const untilFails = () => eventually(async () => failure.test((await ask(client, vip)).failures.join()));
  await untilFails();

  // Also before the agents' reports have arrived.
  const endings = [];
  const { code } = await eventually(async () => {
    const result = await explain(name, `${owner.namespace}/${from}`);
    endings.push(result.stdout.trimEnd().split('\n').at(-1));
    expect(result.stdout).toMatch(says);
    return result;
  });
  expect(endings.filter((ending) => !/^(Broken at step|Not checked:) /.test(ending))).toEqual([]);
  expect(endings.join()).not.toContain('in order');
  expect(code).toBe(endings.at(-1).startsWith('Broken') ? 2 : 0);
  await untilFails();
});
