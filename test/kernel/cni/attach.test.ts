import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { CNI_PLUGINS } from '../../../build/setup/requirements';
import { join } from 'node:path';
import { writeRecord } from '../../../src/state/records';
import { attachmentPath } from '../../../src/state/snapshot';
import { useCniHost } from '../../support/cni-node';
import { SERVICE_ADDRESS } from '../../support/cni-sandbox';
import { eventually } from '../../support/eventually';

const newNode = useCniHost();
const PROGRAMMED = { rules: true, route: true };
const CLEAN = { rules: false, route: false };

test.concurrent('when ADD returns, a Service answers the secondary address; DEL undoes it all', async () => {
  const node = newNode().define('data');
  const backend = await node.pod();
  await backend.run(`setsid busybox nc -ll -p 8080 -e busybox netstat -tn </dev/null >/dev/null 2>&1 &`);
  await eventually(async () => (await backend.run('ss -ltn')).includes(':8080'));
  node.publish('data', `${node.subnet}.2`);

  const client = await node.sandbox();
  const prevResult = { ...client.prevResult, 'example.com/unknown': { kept: [1] } };
  expect(await client.call('ADD', { prevResult })).toMatchObject({ code: 0, answer: prevResult });
  expect(await client.run(`busybox nc -w 5 ${SERVICE_ADDRESS} 80`)).toContain(`${node.subnet}.3:`);
  expect(await client.call('CHECK')).toMatchObject({ code: 0, stdout: '' });

  for (const env of [{}, {}, { CNI_NETNS: '' }]) {
    expect(await client.call('DEL', {}, env)).toMatchObject({ code: 0, stdout: '', stderr: '' });
  }
  expect([await client.links(), await client.programmed()]).toEqual([{}, CLEAN]);
  await backend.call('DEL');
  expect(node.leftovers()).toEqual([]);
});

test.concurrent('a pod that asks for nothing is unchanged, and leaves no file', async () => {
  const node = newNode();
  const pod = await node.sandbox(' \n');
  expect((await pod.call('ADD')).answer).toEqual(pod.prevResult);
  for (const verb of ['CHECK', 'DEL']) expect(await pod.call(verb)).toMatchObject({ code: 0, stdout: '' });
  expect([await pod.links(), await pod.programmed(), readdirSync(node.stateDir)]).toEqual([{}, CLEAN, []]);
});

test.concurrent.each([
  ['0.3.0', '1.0.0'],
  ['0.3.1', '0.4.0'],
  ['0.4.0', '0.2.0'],
  ['1.0.0', undefined],
  ['1.1.0', '0.3.1'],
])('a runtime at %s works with a delegate at %s', async (cniVersion, delegateVersion) => {
  const node = newNode();
  node.define('data', { cniVersion: delegateVersion, ...node.macvlan }).publish('data');
  const pod = await node.pod('data', { cniVersion });
  expect(await pod.programmed()).toEqual(PROGRAMMED);
  expect(node.records()[0].networkStatus[1]).toMatchObject({
    name: 'default/data',
    ips: [`${node.subnet}.2`],
  });
  expect((await pod.call('CHECK', { cniVersion })).answer?.code).toBe(cniVersion < '0.4' ? 1 : undefined);
  await pod.call('DEL', { cniVersion });
  expect(node.leftovers()).toEqual([]);
});

test.concurrent('network-status lists the primary, then each interface, one network twice', async () => {
  const node = newNode();
  const dns = { nameservers: ['10.0.0.53'] };
  node.define('data', [{ ...node.macvlan, dns }]);
  const pod = await node.pod('data@if0,data');
  const mac = expect.stringMatching(/^[0-9a-f:]{17}$/);
  const primary = { name: 'cluster', interface: 'eth0', ips: ['10.244.1.2'], gateway: ['10.244.1.1'] };
  expect(node.records()[0].networkStatus).toEqual([
    { ...primary, mac, default: true, dns: {} },
    { name: 'default/data', interface: 'if0', ips: [`${node.subnet}.2`], mac, dns },
    { name: 'default/data', interface: 'net2', ips: [`${node.subnet}.3`], mac, dns },
  ]);
  expect(await pod.links()).toEqual({ if0: [`${node.subnet}.2`], net2: [`${node.subnet}.3`] });
});

test.concurrent('a delegate gets what it declares, and nothing else', async () => {
  const node = newNode();
  const keys = ['ips', 'mac', 'portMappings', 'bandwidth', 'infinibandGUID', 'deviceID'];
  const result = { ADD: `echo '{"cniVersion":"0.4.0","ips":[{"version":"4","address":"10.1.0.5/24"}]}'` };
  const capabilities = Object.fromEntries(keys.map((key) => [key, true]));
  node.define('data', [
    { ...node.plugin('able', result), capabilities, args: { cni: { a: 'config', b: 'config' }, other: 1 } },
    { type: 'byway', network: 'default/data' },
    { ...node.plugin('plain', result), capabilities: { mac: false } },
  ]);
  const common = {
    ips: ['10.1.0.5/24'],
    mac: '02:00:00:00:00:0a',
    portMappings: [{ hostPort: 80, containerPort: 8080, protocol: 'tcp' }],
    bandwidth: { ingressRate: 1, ingressBurst: 2, egressRate: 3, egressBurst: 4 },
    deviceID: '0000:18:02.5',
  };
  const guid = '24:8a:07:03:00:8d:ae:2f';
  const pod = await node.pod([
    { name: 'data', ...common, 'infiniband-guid': guid, 'cni-args': { b: 'pod' } },
  ]);

  const [able, plain] = node.calls();
  expect(able.ARGS).toBe(`${pod.env.CNI_ARGS};IgnoreUnknown=true;IP=10.1.0.5/24;MAC=02:00:00:00:00:0a`);
  expect(able.input.runtimeConfig).toEqual({ ...common, infinibandGUID: guid });
  expect(able.input.args).toEqual({ cni: { a: 'config', b: 'pod' }, other: 1 });
  expect(plain.input).toEqual({
    type: 'plain',
    name: 'data',
    cniVersion: '1.0.0',
    capabilities: { mac: false },
    args: { cni: { b: 'pod' } },
    prevResult: { cniVersion: '1.0.0', ips: [{ address: '10.1.0.5/24' }] },
  });
  // An address without a link, as with DPDK, fails nothing.
  expect((await pod.call('CHECK')).code).toBe(0);
  await pod.call('DEL');
  expect(node.calls('DEL').map(({ type, NETNS }) => [type, NETNS])).toEqual([
    ['plain', pod.netns],
    ['able', pod.netns],
  ]);
});

test.concurrent("Debian's plugins give the addresses and the MAC that the pod typed", async () => {
  const node = newNode();
  const ranges = [...node.ipam.ranges, [{ subnet: '172.17.0.0/24' }]];
  node.define('data', [{ ...node.macvlan, ipam: { ...node.ipam, ranges }, capabilities: { ips: true } }]);
  const pod = await node.pod([
    { name: 'data', IPs: [`${node.subnet}.77/24`, '172.17.0.9'], mac: '02-AB-00-00-00-01' },
  ]);
  expect(await pod.links()).toEqual({ net1: [`${node.subnet}.77`, '172.17.0.9'] });
  expect(await pod.run('ip link show net1')).toContain('02:ab:00:00:00:01');
});

test.concurrent.each([
  ['names', ['.9']],
  ['leaves to IPAM', []],
])('default-route %s the gateway', async (_, named) => {
  const node = newNode().define('data');
  const gateway = node.subnet + (named[0] ?? '.1');
  const pod = await node.sandbox([{ name: 'data', 'default-route': named.map(() => gateway) }]);
  await pod.run(`ip link add eth0 up type veth; ip address add 10.244.1.2/24 dev eth0
    ip route add default via 10.244.1.1; ip route add default via 10.244.1.9 metric 9`);
  const before = await pod.run('ip route');

  expect((await pod.call('ADD')).answer).toEqual({ ...pod.prevResult, routes: [] });
  expect((await pod.run('ip route show default')).trim()).toBe(`default via ${gateway} dev net1`);
  expect(node.records()[0].networkStatus.map((entry) => entry.gateway)).toEqual([undefined, [gateway]]);
  expect((await pod.call('CHECK')).code).toBe(0);
  await pod.call('DEL');
  expect(await pod.run('ip route')).toBe(before);
});

test.concurrent('an IPv6 default-route leaves the IPv4 one alone', async () => {
  const node = newNode();
  node.define('data', [
    { ...node.macvlan, ipam: { ...node.ipam, ranges: [[{ subnet: `${node.subnet6}:/64` }]] } },
  ]);
  const pod = await node.sandbox([{ name: 'data', 'default-route': [`${node.subnet6.toUpperCase()}:1`] }]);
  await pod.run(`echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad; ip link add eth0 up type veth
    ip address add fd44::2/64 dev eth0; ip route add default dev eth0; ip -6 route add default via fd44::1`);
  expect((await pod.call('ADD')).answer).toEqual(pod.prevResult);
  const defaults = 'ip route show default; ip -6 route show default';
  expect(await pod.run(defaults)).toMatch(
    new RegExp(`^default dev eth0.*\ndefault via ${node.subnet6}:1 dev net1.*\n$`),
  );
  await pod.call('DEL');
  expect(await pod.run(defaults)).toMatch(/^default dev eth0.*\ndefault via fd44::1 dev eth0.*\n$/);
});

test.concurrent('DEL restores a default route as release 0.1.0 recorded it', async () => {
  const recorded =
    '02000000fe0300010000000008000f00fe00000008000600090000000c0008000800020078050000080005000af40101080004004d000000';
  const node = newNode().define('data');
  const pod = await node.sandbox([{ name: 'data', 'default-route': [] }]);
  await pod.run('ip link add eth0 index 77 up type veth; ip address add 10.244.1.2/24 dev eth0');
  expect((await pod.call('ADD')).code).toBe(0);
  writeRecord(node.layout, { ...node.records()[0], replacedRoutes: [recorded] });
  await pod.call('DEL');
  expect(await pod.run('ip route show default')).toMatch(
    /^default via 10.244.1.1 dev eth0 metric 9 .*mtu 1400 \n$/,
  );
});

test.concurrent('an attachment with an empty spec is a file on the node', async () => {
  const node = newNode().define('data', '');
  const config = { cniVersion: '1.0.0', name: 'data', plugins: [node.macvlan] };
  writeFileSync(join(node.directory, '10-any.conflist'), JSON.stringify(config));
  const pod = await node.pod('data', { confDir: node.directory });
  expect(await pod.links()).toEqual({ net1: [`${node.subnet}.2`] });
});

test.concurrent('namespace isolation allows the own and the global namespaces', async () => {
  const node = newNode();
  for (const name of ['data', 'shared/data', 'other/data']) node.define(name);
  const config = { globalNamespaces: 'infra, shared' };
  await node.pod('data,shared/data', config);
  const intruder = await node.sandbox('other/data');
  expect((await intruder.call('ADD', config)).answer).toMatchObject({
    code: 102,
    msg: expect.stringContaining('may not use other/data: namespace isolation allows only'),
  });
  expect((await intruder.call('ADD')).answer.code).toBe(102);
  expect((await intruder.call('ADD', { namespaceIsolation: false })).code).toBe(0);
});

test.concurrent(
  "editing or deleting an attachment doesn't break DEL, which needs no valid config",
  async () => {
    const node = newNode().define('edited').define('deleted');
    const pod = await node.pod('edited,deleted');
    node.define('edited', [{ type: 'absent' }]);
    rmSync(attachmentPath(node.layout, 'default/deleted'));
    const del = await node.exec(
      { ...pod.env, CNI_COMMAND: 'DEL', CNI_PATH: '' },
      { cniVersion: 9, attach: 'x' },
    );
    expect([del.code, await pod.links(), node.leftovers()]).toEqual([0, {}, []]);
  },
);

test.concurrent.each([
  ['its table', 'nft flush ruleset'],
  ['its route', `ip route del ${SERVICE_ADDRESS}`],
  ["a delegate's link", 'ip link del net1'],
  ["a delegate's address", 'ip -4 address flush dev net1'],
])('CHECK notices the loss of %s, and tolerates additions', async (_, damage) => {
  const pod = await newNode().define('data').publish('data').pod();
  await pod.run('ip route add 10.9.0.0/16 dev net1; nft add table ip theirs');
  expect((await pod.call('CHECK')).code).toBe(0);
  await pod.run(damage);
  expect((await pod.call('CHECK')).answer.code).toBe(106);
});

test.concurrent.each([
  ['macvlan followed by sbr', (node) => [routed(node), { type: 'sbr' }], 'macvlan CHECK'],
  ['an IPAM that refuses it, as whereabouts does', (node) => [refusingIpam(node)], 'not implemented'],
  [
    'a delegate that hangs in it',
    (node) => [node.macvlan, node.plugin('slow', { CHECK: 'sleep 50' })],
    '5 s',
  ],
])('CHECK straight after ADD, as CRI-O calls it, passes with %s, and logs why', async (_, plugins, cause) => {
  const node = newNode();
  const pod = await node.define('data', plugins(node)).publish('data').pod();
  expect(await pod.call('CHECK')).toMatchObject({ code: 0, stdout: '' });
  expect(node.log()).toMatchObject([{ level: 'warn', verb: 'CHECK', msg: expect.stringContaining(cause) }]);
});

test.concurrent(
  "CHECK notices a lost link that has no Services, and whose delegate can't check",
  async () => {
    const node = newNode();
    const pod = await node.define('data', { cniVersion: '0.3.1', ...node.macvlan }).pod();
    await pod.run('ip link del net1');
    expect((await pod.call('CHECK')).answer).toMatchObject({
      code: 106,
      msg: 'default/data (net1): the interface is gone',
    });
  },
);

function routed(node) {
  return { ...node.macvlan, ipam: { ...node.ipam, routes: [{ dst: '10.9.0.0/16' }] } };
}

function refusingIpam(node) {
  const hostLocal = `echo "$input" | ${CNI_PLUGINS}/host-local`;
  const refusal = `echo '{"code":999,"msg":"CNI CHECK method is not implemented"}'; exit 1`;
  const ipam = node.plugin('refusing', { ADD: hostLocal, DEL: hostLocal, CHECK: refusal });
  return { ...node.macvlan, ipam: { ...node.ipam, ...ipam } };
}
