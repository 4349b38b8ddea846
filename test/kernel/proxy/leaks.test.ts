import { ask } from '../../lab/traffic';
import type { BywayNode, Pod } from './rig/byway';
import { answer, fate, REFUSED } from './rig/fate';
import { describeEachDataplaneAndFamily } from './rig/matrix';
import { cidrOf, TARGET_PORT } from './rig/network';
import { TestService } from './rig/objects';
import { connect, sendSctpInit } from './rig/packets';
import { expectSent } from './rig/sent';

describeEachDataplaneAndFamily((currentNode, family) => {
  let node: BywayNode, pod: Pod, web: TestService, a: string, source: string;

  async function start(ifname = 'net1') {
    node = currentNode();
    web = new TestService(family);
    [a] = node.secondary.servers(family);
    pod = await node.barePod();
    await pod.attach(node.secondary, ifname, { families: [family] });
    source = pod.addresses[ifname][family];
    await node.publish(...web.objects([a]));
    await Promise.all([node.primary.arrivals(family), node.secondary.arrivals(family)]);
  }

  /** Sends by every protocol, and counts the answers. */
  async function tryEachProtocol() {
    const matches = ['tcp', 'udp', 'sctp'].map((protocol) => `${protocol} dport ${web.port}`);
    const [tcp, udp] = await expectSent(pod, matches, () =>
      Promise.all([
        ask(pod.namespace, { ...web, timeoutMs: 100 }),
        ask(pod.namespace, { ...web, timeoutMs: 100, protocol: 'udp' }),
        sendSctpInit(pod.namespace, { address: pod.eth0[family], port: 5000 }, web),
      ]),
    );
    return tcp.answers.length + udp.answers.length;
  }

  /** Sends data that can get no answer: its question fails when the connection times out. */
  function sendUnanswered(connection) {
    const data = `tcp sport ${connection.localPort} tcp flags & psh != 0`;
    return expectSent(pod, [data], () => void connection.ask().catch(() => {}));
  }

  // The one packet that may reach the primary network shows that the capture works, and that other traffic flows.
  afterEach(async () => {
    const other = { address: node.primary.servers(family)[3], port: TARGET_PORT };
    expect(await answer(pod.namespace, other)).toMatchObject({ source: pod.eth0[family] });
    expect(await node.primary.arrivals(family)).toEqual([{ source: pod.eth0[family], ...other }]);
    expect((await node.secondary.arrivals(family)).filter((packet) => packet.source !== source)).toEqual([]);
  });

  test("with the Service's route deleted, it still works from the secondary address", async () => {
    await start();
    await pod.namespace.ip(`route delete ${web.address}`);
    expect(await answer(pod.namespace, web)).toMatchObject({ source, address: a });
    await tryEachProtocol();
  });

  test("a socket that is bound to eth0's address is given the secondary one", async () => {
    await start();
    const connection = await connect(pod.namespace, web, pod.eth0[family]);
    expect(await connection.ask()).toMatchObject({ source, address: a });
    connection.close();
  });

  test("with Byway's policy rule deleted, nothing for a routed backend takes the default route", async () => {
    await start();
    await node.publish(web.slice([node.secondary.far(family, 1)]));
    await pod.namespace.sh(`ip -${family.at(-1)} rule delete priority 980`);
    expect(await tryEachProtocol()).toBe(0);
  });

  // To iptables the second name is a wildcard, and the third breaks out of a quoted argument.
  test.each(['net1', 'eth+', '"-j\\'])(
    'with the link %s down, nothing leaves, before the next plan or after',
    async (ifname) => {
      await start(ifname);
      expect(await answer(pod.namespace, web)).toMatchObject({ source });
      expect(await pod.check()).toEqual([]);
      await pod.namespace.run(['ip', 'link', 'set', ifname, 'down']);
      expect(await tryEachProtocol()).toBe(0);
      await pod.sync();
      expect(await tryEachProtocol()).toBe(0);
      expect(await fate(pod.namespace, web)).toEqual(REFUSED);
    },
  );

  test('a connection that is under way when the link goes down stays off eth0', async () => {
    await start();
    // One for each side of the next plan, since TCP holds data back while earlier data is unacknowledged.
    const [early, late] = [await connect(pod.namespace, web), await connect(pod.namespace, web)];
    for (const connection of [early, late]) expect(await connection.ask()).toMatchObject({ source });
    await pod.namespace.ip('link set net1 down');
    await sendUnanswered(early);
    expect(await node.primary.arrivals(family)).toEqual([]);
    await pod.sync();
    await sendUnanswered(late);
    expect(await node.primary.arrivals(family)).toEqual([]);
    for (const connection of [early, late]) connection.close();
  });

  test('a slice that names a primary address reaches nothing there', async () => {
    await start();
    await node.publish(web.slice(node.primary.servers(family).slice(0, 1)));
    expect(await tryEachProtocol()).toBe(0);
  });

  test('a slice that names another ClusterIP reaches nothing, whoever serves that', async () => {
    await start();
    const [ours, kubeProxys] = [new TestService(family), new TestService(family)];
    await node.primary.namespace.ip(`route replace local ${cidrOf(96, family)} dev lo`);
    await node.publish(...ours.objects([a]), web.slice([ours.address], { target: 80 }));
    expect(await tryEachProtocol()).toBe(0);
    await node.publish(web.slice([kubeProxys.address]));
    expect(await tryEachProtocol()).toBe(0);
  });
});
