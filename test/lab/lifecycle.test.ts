import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { script } from '../../build/task';
import { eventually } from '../support/eventually';
import { Cluster } from './cluster';
import { BACKEND_PORT, pod } from './manifests';
import { Site } from './site';
import { Tenant } from './tenant';
import { ask } from './traffic';

// Another run's cluster may have to end first.
jest.setTimeout(600_000);

const SYSCTLS = [
  'vm/overcommit_memory',
  'kernel/panic',
  'kernel/panic_on_oops',
  'kernel/keys/root_maxkeys',
  'kernel/hostname',
  'net/ipv4/ip_forward',
];
const PATHS = [
  '/etc/cni',
  '/opt/cni',
  '/opt/containerd',
  '/var/lib/kubelet',
  '/var/log/pods',
  '/run/containerd',
];

function machineState() {
  return {
    sysctls: SYSCTLS.map((name) => readFileSync(`/proc/sys/${name}`, 'utf8')),
    paths: PATHS.filter((path) => existsSync(path)),
    interfaces: Object.keys(networkInterfaces()),
  };
}

const runners = [];
afterAll(() => runners.forEach((runner) => runner.kill('SIGKILL')));

function startRunner() {
  const [command, ...args] = script('test/lab/hold-cluster.ts');
  const runner = spawn(command, args, { detached: true });
  runners.push(runner);
  let errors = '';
  runner.stderr.on('data', (text) => (errors += text));
  const cluster = new Promise((resolve, reject) => {
    runner.stdout.once('data', (line) => resolve(new Cluster(new Site(String(line).trim()))));
    runner.once('close', () => reject(new Error(errors)));
  });
  return { runner, cluster, errors: () => errors };
}

/** Returns a function that lists what is left of the cluster. */
function watchRemains(cluster) {
  const pids = [cluster.site, ...cluster.nodes].map(({ pid }) => pid);
  const cgroups = readFileSync(`${cluster.directory}/cgroups`, 'utf8').trim().split('\n');
  // A PID 1 goes only after every other process of its namespace.
  const paths = [cluster.directory, ...cgroups, ...pids.map((pid) => `/proc/${pid}/ns/net`)];
  return () => paths.filter((path) => existsSync(path));
}

function parentOf(pid) {
  return /PPid:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];
}

test('clusters take turns, change nothing machine-wide, and leave nothing however they end', async () => {
  const before = machineState();
  const first = startRunner();
  const cluster = await first.cluster;
  const second = startRunner();

  const tenant = await Tenant.create(cluster, 'pods');
  await tenant.apply(pod('web', { node: 'n1', networks: null }));
  const web = await tenant.pod('web');
  const node = cluster.node('n2');
  await node.kill();
  await node.boot();
  const question = { address: web.object.status.podIP, port: BACKEND_PORT, timeoutMs: 10_000 };
  expect((await ask(node, question)).answers).toMatchObject([{ source: node.addresses[0], hostname: 'web' }]);
  await node.ip('address add 192.0.2.1/24 dev data0');
  const outsider = await cluster.addHost('outsider', ['192.0.2.2/24']);
  expect((await ask(outsider, { ...question, address: '192.0.2.1' })).failures).toEqual([
    'Connection refused',
  ]);
  expect(machineState()).toEqual(before);
  await eventually(() => expect(second.errors()).toContain('Waiting for another test cluster'));

  // Ctrl-C signals the whole process group.
  let remains = watchRemains(cluster);
  process.kill(-first.runner.pid, 'SIGINT');
  await eventually(() => expect(remains()).toEqual([]));

  remains = watchRemains(await second.cluster);
  second.runner.kill('SIGKILL');
  await eventually(() => expect(remains()).toEqual([]));

  // A crash that also takes the script that would clean up.
  const third = startRunner();
  const crashed = await third.cluster;
  remains = watchRemains(crashed);
  const janitor = parentOf(parentOf(crashed.site.pid));
  expect(parentOf(janitor)).toBe(`${third.runner.pid}`);
  process.kill(Number(janitor), 'SIGKILL');
  third.runner.kill('SIGKILL');
  await once(third.runner, 'exit');
  await eventually(async () => {
    await (await Site.start()).remove();
    expect(remains()).toEqual([]);
  });
  expect(machineState()).toEqual(before);
});
