import { eventually } from '../../support/eventually';
import type { BywayNode, Pod } from './rig/byway';
import { answer, fate } from './rig/fate';
import { describeEachDataplaneAndFamily } from './rig/matrix';
import { cidrOf } from './rig/network';
import { TestService } from './rig/objects';
import { kernelState } from './rig/state';

describeEachDataplaneAndFamily((currentNode, family, backend) => {
  const ip = `ip -${family.at(-1)}`;
  const table = `${family === 'IPv4' ? 'ip' : 'ip6'} byway`;
  const iptables = `ip${family === 'IPv6' ? 6 : ''}tables-${backend === 'iptables-legacy' ? 'legacy' : 'nft'}`;
  let node: BywayNode, pod: Pod, web: TestService, a: string, b: string;

  beforeEach(async () => {
    node = currentNode();
    web = new TestService(family);
    [a, b] = node.secondary.servers(family);
    pod = await node.barePod();
    await pod.attach(node.secondary, 'net1', { families: [family] });
  });

  const ruleDamage = () =>
    backend === 'nftables'
      ? [
          'nft flush ruleset',
          `nft flush chain ${table} filter-postrouting`,
          `nft flush map ${table} backends-0`,
          `nft delete element ${table} vips-0 { ${web.address} }`,
          `nft insert rule ${table} nat-output accept`,
          `nft add table ${table} '{ flags dormant; }'`,
          `nft add chain ${table} stray`,
        ]
      : [
          `for table in mangle nat filter; do ${iptables} -t $table -F; ${iptables} -t $table -X; done`,
          `${iptables} -t nat -F OUTPUT`,
          `${iptables} -t mangle -D BYWAY-CHECK-LINK-0 -j DROP`,
          `${iptables} -t nat -I BYWAY-SERVICES-0 -j RETURN`,
          `${iptables} -A OUTPUT -j BYWAY-FILTER-OUTPUT`,
          `${iptables} -N BYWAY-STRAY`,
        ];

  test('CHECK notices each kind of damage, and repair undoes it', async () => {
    await node.publish(...web.objects([a, b]));
    const sound = await kernelState(pod.namespace);
    const routeDamage = [
      `${ip} route delete ${web.address}`,
      `${ip} route flush table 9800`,
      `${ip} rule delete priority 980`,
    ];
    for (const [part, commands] of [
      ['rules', ruleDamage()],
      ['routes', routeDamage],
    ] as const) {
      for (const command of commands) {
        await pod.namespace.sh(command);
        const outcome = {
          command,
          found: await pod.check(),
          repaired: await pod.repair(),
          left: await pod.check(),
        };
        expect(outcome).toEqual({
          command,
          found: [expect.stringContaining(part)],
          repaired: [part],
          left: [],
        });
      }
    }
    expect(await pod.repair()).toEqual([]);
    expect(await kernelState(pod.namespace)).toEqual(sound);
    expect(await fate(pod.namespace, web)).toEqual([a, b]);
  });

  test('a change that meets flushed rules is applied whole', async () => {
    await node.publish(...web.objects([a]));
    await pod.namespace.sh(ruleDamage()[0]);
    await node.publish(web.slice([b]));
    expect(pod.how).toBe('whole');
    expect(await answer(pod.namespace, web)).toMatchObject({ address: b });
  });

  test('affinity survives a repair, a new link and a new agent', async () => {
    const many = Array.from({ length: 20 }, (_, index) => node.secondary.far(family, index + 1));
    pod.links[0].gateways = [node.secondary.router(family)];
    await node.publish(...web.objects(many, { sessionAffinity: 'ClientIP' }));
    const { address } = await answer(pod.namespace, web);

    await pod.namespace.sh(ruleDamage()[1]);
    expect(await pod.repair()).toEqual(['rules']);
    expect(await answer(pod.namespace, web)).toMatchObject({ address });

    await pod.attach(node.secondary, 'net2', { families: [family] });
    await pod.useDataplane(backend);
    await node.publish(web.slice([a, ...many]));
    expect(pod.how).toBe('whole');
    expect(await answer(pod.namespace, web)).toMatchObject({ address });
    expect(await pod.check()).toEqual([]);
  });

  test("a pod's own rules and routes are never touched, and removal leaves only them", async () => {
    const router = node.primary.router(family);
    await pod.namespace.sh(`
      nft add table inet own '{ chain out { type filter hook output priority 0; tcp dport 23 drop; }; }'
      ${iptables} -N OWN
      ${iptables} -A OUTPUT -p tcp --dport 25 -m comment --comment '-j BYWAY-FILTER-OUTPUT' -j OWN
      ${iptables} -t nat -A POSTROUTING -p udp --dport 53 -j MASQUERADE
      ${iptables} -t mangle -P FORWARD DROP
      ${ip} route add ${web.address} via ${router} metric 2000
      ${ip} route add ${cidrOf(77, family)} via ${router} table 9800
      ${ip} rule add priority 980 fwmark 7 table 7`);
    const own = () =>
      Promise.all([kernelState(pod.namespace), pod.namespace.sh('nft list table inet own; nft list tables')]);
    const before = await own();

    await node.publish(...web.objects([a]));
    await node.publish(web.slice([b]));
    await pod.namespace.sh(`${ip} route flush proto 98`);
    expect(await pod.repair()).toEqual(['routes']);
    expect(await answer(pod.namespace, web)).toMatchObject({ address: b });
    await node.withdraw(web.service());
    await eventually(async () => {
      expect(await pod.repair()).toEqual([]);
      expect(await own()).toEqual(before);
    });
    expect(await pod.namespace.sh(`${iptables} -t mangle -S FORWARD`)).toContain('DROP');
  });
});
