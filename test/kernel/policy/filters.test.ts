import { existsSync } from 'node:fs';
import { FAMILIES, parseAddress } from '../../../src/model/net/address';
import { readDrops } from '../../../src/proxy/nftables/policy/drops';
import { ask } from '../../lab/traffic';
import { eventually } from '../../support/eventually';
import { BywayNode, type Pod } from '../proxy/rig/byway';
import { bridgeGuest } from '../proxy/rig/guest';
import { describeEachDataplane } from '../proxy/rig/matrix';
import { Namespace } from '../proxy/rig/namespace';
import { cidrOf, Network, OTHER_TARGET_PORT, TARGET_PORT } from '../proxy/rig/network';
import { TestService } from '../proxy/rig/objects';
import { connect, sendSctpInit } from '../proxy/rig/packets';
import { kernelState } from '../proxy/rig/state';

const CLOSED = { policyTypes: ['Ingress', 'Egress'] };
const FRIEND = { podSelector: { matchLabels: { role: 'friend' } } };
const friend = (...addresses) => ({ addresses, labels: { role: 'friend' } });

/** An allowed request is answered however slow the machine is, so only a denied one is given up soon. */
async function expectFate(isAllowed, from, address, more = {}) {
  const { answers } = await ask(from, {
    address,
    port: TARGET_PORT,
    timeoutMs: isAllowed ? 5000 : 100,
    ...more,
  });
  expect({ address, ...more, isAllowed: answers.length > 0 }).toEqual({ address, ...more, isAllowed });
}

const withBrNetfilter =
  process.env.CI === 'true' || existsSync('/proc/sys/net/bridge')
    ? test
    : (name, body) => test.skip(`${name} (needs the module br_netfilter)`, body);

let node: BywayNode;

async function server() {
  const pod = await node.pod();
  pod.namespace.serve(TARGET_PORT, OTHER_TARGET_PORT);
  await eventually(() => expectFate(true, pod.namespace, '127.0.0.1', { port: OTHER_TARGET_PORT }));
  return pod;
}

async function enforce(pod: Pod, specs, targets?) {
  node.policy.set(specs, targets);
  await pod.sync();
  expect([await pod.check(), await pod.repair()]).toEqual([[], []]);
}

describe.each(FAMILIES)('%s', (family) => {
  beforeAll(async () => void (node = await BywayNode.create('nftables')));
  afterEach(() => node.reset());
  const addressOf = (pod: Pod) => pod.addresses.net1[family];

  test('a closed pod still has its primary network, itself, its open connections and its neighbours', async () => {
    const [pod, other] = await Promise.all([server(), server()]);
    const [secondary] = node.secondary.servers(family);
    await node.publish(...new TestService(family).objects([secondary]));
    const open = await connect(pod.namespace, { address: secondary, port: TARGET_PORT });
    await open.ask();
    await enforce(pod, [CLOSED]);
    await pod.namespace.ip('neighbour flush all');
    await node.secondary.namespace.ip('neighbour flush all');

    expect(await open.ask()).toMatchObject({ address: secondary });
    open.close();
    await expectFate(true, pod.namespace, addressOf(pod));
    await expectFate(true, pod.namespace, node.primary.servers(family)[0]);
    await expectFate(true, other.namespace, pod.eth0[family]);
    for (const protocol of ['tcp', 'udp']) {
      await expectFate(false, pod.namespace, addressOf(other), { protocol });
      await expectFate(false, other.namespace, addressOf(pod), { protocol });
    }
    await eventually(() =>
      expect(readDrops(pod.namespace.netns)).toMatchObject({ ingress: 2, egress: 2, visibility: 0 }),
    );
    await enforce(pod, [{ ...CLOSED, ingress: [{ ports: [{ port: 1 }] }] }]);
    expect(readDrops(pod.namespace.netns).ingress).toBeGreaterThanOrEqual(2);
  });

  test("a closed pod's DHCP client is answered, and it hears that a port it may use is unreachable", async () => {
    const pod = await node.pod();
    const [address] = node.secondary.servers(family);
    await enforce(pod, [{ ...CLOSED, egress: [{ ports: [{ protocol: 'UDP', port: 9 }] }] }]);
    const { failures } = await ask(pod.namespace, { address, port: 9, protocol: 'udp', timeoutMs: 5000 });
    expect(failures).toEqual(['Connection refused']);

    const [client, dhcp] = family === 'IPv4' ? [68, 67] : [546, 547];
    const send = (from, port, to, toPort) =>
      from.run([
        process.execPath,
        '-e',
        `const s = require('dgram').createSocket('udp${family.at(-1)}'); s.bind(${port}, () => s.send('', ${toPort}, '${to}', () => s.close()))`,
      ]);
    await send(node.secondary.namespace, dhcp, addressOf(pod), client);
    await send(pod.namespace, client, address, dhcp);
    expect(readDrops(pod.namespace.netns)).toMatchObject({ ingress: 0, egress: 0 });
    await send(node.secondary.namespace, dhcp, addressOf(pod), client + 1);
    await send(pod.namespace, client + 1, address, dhcp);
    await eventually(() => expect(readDrops(pod.namespace.netns)).toMatchObject({ ingress: 1, egress: 1 }));
  });

  test("egress is judged on a Service's backend, and a named port on each destination", async () => {
    const pod = await node.pod();
    const [one, two, stranger] = node.secondary.servers(family);
    const services = [one, stranger].map(() => new TestService(family));
    await node.publish(...services[0].objects([one]), ...services[1].objects([stranger]));
    const named = (address, port) => ({
      ...friend(address),
      ports: [{ name: 'web', protocol: 'TCP', port }],
    });
    node.policy.setPeers([named(one, TARGET_PORT), named(two, OTHER_TARGET_PORT)]);
    await enforce(pod, [{ egress: [{ to: [FRIEND], ports: [{ port: 'web' }] }] }]);

    await expectFate(true, pod.namespace, services[0].address, { port: 80 });
    await expectFate(false, pod.namespace, services[1].address, { port: 80 });
    await expectFate(false, pod.namespace, one, { port: OTHER_TARGET_PORT });
    await expectFate(false, pod.namespace, one, { protocol: 'udp' });
    await expectFate(false, pod.namespace, two);
    await expectFate(true, pod.namespace, two, { port: OTHER_TARGET_PORT });

    await enforce(pod, [{ egress: [{ to: [{ ipBlock: { cidr: two } }], ports: [{ port: 'web' }] }] }]);
    await expectFate(false, pod.namespace, one);
    await expectFate(true, pod.namespace, two, { port: OTHER_TARGET_PORT });
  });

  test("a link's address is closed also by way of the pod's other network", async () => {
    const [pod, other] = await Promise.all([server(), Network.create(12)]);
    await pod.attach(other, 'net2');
    await other.namespace.ip(`route add ${addressOf(pod)} via ${pod.addresses.net2[family]}`);
    await expectFate(true, other.namespace, addressOf(pod));
    await enforce(pod, [CLOSED]);
    await expectFate(false, other.namespace, addressOf(pod));
    await expectFate(true, other.namespace, pod.addresses.net2[family]);
    expect(await pod.namespace.sh('nft list table inet byway-policy')).toContain('iif @secondary-links');
    await other.namespace.close();
  });

  test('SCTP is allowed by its own protocol and port', async () => {
    const pod = await node.pod();
    const [address] = node.secondary.servers(family);
    node.policy.setPeers([friend(address)]);
    const ports = [{ protocol: 'SCTP', port: 7000 }, { port: 7001 }];
    await enforce(pod, [{ egress: [{ to: [FRIEND], ports }] }]);
    await node.secondary.arrivals(family);
    for (const port of [7001, 7000])
      await sendSctpInit(pod.namespace, { address: addressOf(pod), port: 5000 }, { address, port });
    const arrived = await eventually(() =>
      node.secondary.arrivals(family).then((all) => all.length > 0 && all),
    );
    expect(arrived.map(({ port }) => port)).toEqual([7000]);
  });

  test('a peer that comes or goes changes no rule, and stays allowed while another policy has it', async () => {
    const [pod, other] = await Promise.all([server(), node.pod()]);
    const ports = [{ port: TARGET_PORT }];
    const second = { podSelector: { matchLabels: { tier: 'a' } } };
    await enforce(pod, [{ ingress: [{ from: [FRIEND], ports }] }, { ingress: [{ from: [second], ports }] }]);
    const handles = async () =>
      (await pod.namespace.sh('nft -a list table inet byway-policy')).match(/handle \d+/g);
    const before = await handles();
    for (const [labels, isAllowed] of [
      [{ role: 'friend', tier: 'a' }, true],
      [{ tier: 'a' }, true],
      [{}, false],
    ]) {
      node.policy.setPeers([{ addresses: [addressOf(other)], labels }]);
      await pod.sync();
      expect([pod.how, await pod.check(), await handles()]).toEqual(['difference', [], before]);
      await expectFate(isAllowed, other.namespace, addressOf(pod));
    }
  });

  test('a restricted port takes only its namespace, the DMZ and its gateways, and must pass the policy too', async () => {
    const [pod, own, dmz, gateway, local, stranger] = await Promise.all([
      server(),
      ...[1, 2, 3, 4, 5].map(() => node.pod()),
    ]);
    const [{ address: mac }] = JSON.parse(await local.namespace.run(['ip', '-json', 'link', 'show', 'net1']));
    const gateways = [{ addresses: [parseAddress(addressOf(gateway))], mac: mac.replaceAll(':', '') }];
    const target = (service, port, more) => ({
      ...{ service, selector: [], ports: [{ protocol: 'TCP', first: port, last: port }] },
      ...more,
    });
    const targets = [
      target('hidden', TARGET_PORT, { visibility: 'namespace', gateways }),
      target('shown', OTHER_TARGET_PORT, { visibility: 'dmz' }),
    ];
    node.policy.setPeers([
      { addresses: [addressOf(own)], selectors: ['namespace/default'] },
      { addresses: [addressOf(dmz)], selectors: ['dmz'] },
    ]);
    const expectOnly = (allowed, more) =>
      Promise.all(
        [own, dmz, gateway, local, stranger].map((from) =>
          expectFate(allowed.includes(from), from.namespace, addressOf(pod), more),
        ),
      );
    await enforce(pod, [], targets);
    await expectOnly([own, gateway, local]);
    await expectOnly([own, dmz], { port: OTHER_TARGET_PORT });
    await expectOnly([own, dmz, gateway, local, stranger], { protocol: 'udp' });

    await enforce(pod, [], [...targets, target('open', TARGET_PORT)]);
    await expectOnly([own, dmz, gateway, local, stranger]);
    const from = [own, stranger].map((each) => ({ ipBlock: { cidr: addressOf(each) } }));
    await enforce(pod, [{ ingress: [{ from }] }], targets);
    await expectOnly([own]);
  });

  withBrNetfilter(
    'a guest is filtered by the rules from before its link was bridged, or cut off without br_netfilter',
    async () => {
      const [pod, allowed, stranger, guest] = await Promise.all([
        node.pod(),
        server(),
        server(),
        Namespace.create(),
      ]);
      node.policy.setPeers([friend(addressOf(allowed))]);
      const [ingress, egress] = [{ from: [FRIEND] }, { to: [FRIEND], ports: [{ port: OTHER_TARGET_PORT }] }];
      await enforce(pod, [{ ingress: [ingress], egress: [egress] }]);
      await bridgeGuest(pod.namespace, guest, cidrOf(11, family, 98));
      guest.serve(TARGET_PORT);
      const [address] = cidrOf(11, family, 98).split('/');
      await eventually(() => expectFate(true, allowed.namespace, address));

      for (const protocol of ['tcp', 'udp']) {
        await expectFate(true, allowed.namespace, address, { protocol });
        await expectFate(false, stranger.namespace, address, { protocol });
      }
      await expectFate(true, guest, addressOf(allowed), { port: OTHER_TARGET_PORT });
      await expectFate(false, guest, addressOf(allowed));
      await expectFate(false, guest, addressOf(stranger), { port: OTHER_TARGET_PORT });

      pod.namespace.sysctl({ 'bridge/bridge-nf-call-iptables': 0, 'bridge/bridge-nf-call-ip6tables': 0 });
      await expectFate(false, stranger.namespace, address);
      await expectFate(false, guest, addressOf(stranger));
      await guest.close();
    },
  );

  test('past a limit the pod allows nothing, until it is within it again', async () => {
    const [pod, other] = await Promise.all([server(), node.pod()]);
    const crowd = Array.from({ length: 25_000 }, (_, n) => `10.200.${n >> 8}.${n & 255}`);
    const rule = { from: [FRIEND], ports: [1, 2, 3, TARGET_PORT].map((port) => ({ port })) };
    node.policy.setPeers([friend(addressOf(other), ...crowd)]);
    await enforce(pod, [{ ingress: [rule] }]);
    await expectFate(false, other.namespace, addressOf(pod));
    node.policy.setPeers([friend(addressOf(other), ...crowd.slice(0, 500))]);
    await pod.sync();
    await expectFate(true, other.namespace, addressOf(pod));
  });
});

describeEachDataplane((dataplane) => {
  beforeAll(async () => void (node = await BywayNode.create(dataplane)));
  afterEach(() => node.reset());
  const RULES = [
    { from: [FRIEND], ports: [{ port: TARGET_PORT }] },
    { from: [{ ipBlock: { cidr: '10.9.0.0/16' } }] },
  ];

  test.each([
    'delete table inet byway-policy',
    'delete table bridge byway-policy',
    'flush table inet byway-policy',
    'add table inet byway-policy { flags dormant; }',
    'insert rule inet byway-policy filter-prerouting accept',
    'add element inet byway-policy ingress-0-peers-IPv4 { 10.11.0.99 . tcp . 8080 }',
    'delete chain inet byway-policy filter-forward; add chain inet byway-policy filter-forward { type filter hook input priority 7; }',
  ])('CHECK reports, and the audit repairs, "%s"', async (command) => {
    const pod = await node.pod();
    await node.publish(...new TestService('IPv4').objects(node.secondary.servers('IPv4')));
    const untouched = await kernelState(pod.namespace);
    node.policy.setPeers([friend('10.11.0.7')]);
    await enforce(pod, [{ ingress: RULES }]);
    expect(pod.bySection).toMatchObject({ services: 'unchanged' });
    const enforced = await kernelState(pod.namespace);

    await pod.namespace.nft(command);
    expect(await pod.check()).toEqual(["the network policies' rules were removed or changed"]);
    expect([await pod.repair(), await pod.check()]).toEqual([['rules'], []]);
    expect(await kernelState(pod.namespace)).toEqual(enforced);
    await enforce(pod, []);
    expect(await kernelState(pod.namespace)).toEqual(untouched);
  });
});
