/** The executable's ADD, CHECK and DEL with the CNI plugins whose kinds of link need Debian's kernel. */
import { join } from 'node:path';
import { run } from '../lab/command';
import { Daemon } from '../lab/daemon';
import { ask } from '../lab/traffic';
import { useCniHost } from '../support/cni-node';
import { SERVICE_ADDRESS } from '../support/cni-sandbox';
import { eventually } from '../support/eventually';
import { inVrf } from './in-vrf';

const newNode = useCniHost();
let serial = 0;

/** A pod with these plugins, and a Service whose backend is on their parent's wire. */
async function start([link, ...later]) {
  const node = newNode();
  const [master, probe] = [`wire${++serial}`, join(node.directory, 'probe')];
  await run(['cc', join(__dirname, '../lab/probe.c'), '-o', probe]);
  const clientIn = ({ netns }) => ({
    probe,
    enter: (argv) => node.site.enter(['nsenter', `--net=${netns}`, ...argv]),
  });

  // The backend is another machine on the parent's wire.
  const [backend, address] = [await node.sandbox(), `${node.subnet}.250`];
  await node.site.run(`ip link add ${master} up type veth peer name wire netns ${backend.netns}`.split(' '));
  const own = link.vlanId ? 'tagged' : 'wire';
  await backend.run('ip link set wire up');
  if (link.vlanId) await backend.run(`ip link add tagged up link wire type vlan id ${link.vlanId}`);
  await backend.run(`ip address add ${address}/24 dev ${own}`);
  if (link.mode?.startsWith('l3')) {
    // Such a node is its pods' router.
    await node.site.ip(`address add ${node.subnet}.251/24 dev ${master}`);
    await backend.run(`ip route add ${node.subnet}.0/25 via ${node.subnet}.251`);
  }
  await new Daemon(node.site, master).start(['nsenter', `--net=${backend.netns}`, probe, 'serve', '8080']);
  await eventually(async () => (await ask(clientIn(backend), { address, port: 8080 })).answers.length > 0);

  node.define('data', [{ ...link, master, ipam: node.ipam }, ...later]).publish('data', address);
  const pod = await node.pod();
  const client = later.length > 0 ? inVrf(clientIn(pod), 'blue') : clientIn(pod);
  return { node, pod, client, address };
}

test.each([
  ['ipvlan in L2 mode', [{ type: 'ipvlan', mode: 'l2' }]],
  ['ipvlan in L3 mode', [{ type: 'ipvlan', mode: 'l3' }]],
  ['a VLAN', [{ type: 'vlan', vlanId: 10 }]],
  ['macvlan in a VRF', [{ type: 'macvlan' }, { type: 'vrf', vrfname: 'blue' }]],
])('a pod on %s reaches a Service', async (_, plugins) => {
  const { node, pod, client, address } = await start(plugins);
  const answers = [expect.objectContaining({ source: node.leases()[0], address })];
  expect(await ask(client, { address: SERVICE_ADDRESS, port: 80 })).toEqual({ answers, failures: [] });

  expect(await pod.call('CHECK')).toMatchObject({ code: 0, stdout: '' });
  expect(await pod.call('DEL')).toMatchObject({ code: 0 });
  expect([await pod.links(), node.leftovers()]).toEqual([{}, []]);
});

test("in ipvlan's L3S mode a pod reaches a backend but no Service, as UnsupportedLinkMode says", async () => {
  const { client, address } = await start([{ type: 'ipvlan', mode: 'l3s' }]);
  expect((await ask(client, { address, port: 8080 })).failures).toEqual([]);
  expect((await ask(client, { address: SERVICE_ADDRESS, port: 80 })).failures).toEqual([
    'Connection timed out',
  ]);
});
