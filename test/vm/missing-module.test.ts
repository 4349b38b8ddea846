/** A kernel with nftables, but without the module that picks a backend at random. */
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE } from '../../build/paths';
import { BywayNode } from '../kernel/proxy/rig/byway';
import { fate } from '../kernel/proxy/rig/fate';
import { TestService } from '../kernel/proxy/rig/objects';
import { attempt, run } from '../lab/command';
import { Daemon } from '../lab/daemon';
import { useCniHost } from '../support/cni-node';
import { eventually } from '../support/eventually';

const BAN = '/run/modprobe.d/byway.conf';
const newNode = useCniHost();

beforeAll(async () => {
  mkdirSync(join(BAN, '..'), { recursive: true });
  writeFileSync(BAN, 'install nft_numgen /bin/false\n');
  // The namespaces of an earlier file may take a moment to let go of it.
  await eventually(() => run(['modprobe', '--remove', '--ignore-remove', 'nft_numgen']));
  expect((await attempt(['modprobe', 'nft_numgen'])).code).toBe(1);
});
afterAll(() => rmSync(BAN));

/** The choice is made before the API server is needed, so there is none. */
function agentCommand(node, ...flags) {
  const kubeconfig = join(node.directory, 'kubeconfig');
  const config = {
    clusters: [{ name: 'none', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'none', user: {} }],
    contexts: [{ name: 'none', context: { cluster: 'none', user: 'none' } }],
    'current-context': 'none',
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  const paths = ['--kubeconfig', kubeconfig, '--state-dir', node.stateDir];
  return [EXECUTABLE, 'agent', '--node-name', 'n1', ...paths, ...flags];
}

test('`auto` falls back to iptables, which carries a Service', async () => {
  const host = newNode();
  const agent = new Daemon(host.site, 'agent');
  await agent.start(agentCommand(host));
  await agent.waitUntil(() => agent.logs().includes('chose a data plane'));
  await agent.kill();
  const lines = agent.logs().trim().split('\n');
  expect(lines.map((line) => JSON.parse(line)).filter(({ dataplane }) => dataplane)).toMatchObject([
    { level: 'warn', dataplane: 'nftables', reason: expect.stringContaining('lacks a module') },
    { dataplane: 'iptables-nft', msg: 'chose a data plane' },
  ]);
  expect(await host.site.run(['nft', 'list', 'ruleset'])).toBe('');

  const node = await BywayNode.create('iptables-nft');
  const [web, backends] = [new TestService('IPv4'), node.secondary.servers('IPv4').slice(0, 2)];
  await node.publish(...web.objects(backends));
  expect(await fate((await node.pod()).namespace, web)).toEqual(backends);
  await node.reset();
});

test('`--backend nftables` stops, and says why', async () => {
  const node = newNode();
  const { code, stdout, stderr } = await node.site.attempt(agentCommand(node, '--backend', 'nftables'));
  expect(code).toBe(1);
  expect(stdout + stderr).toContain('none of these data planes: nftables (the kernel lacks a module');
});
