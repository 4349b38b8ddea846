import { startLoad } from '../../lab/traffic';
import { BywayNode } from './rig/byway';
import { answer } from './rig/fate';
import { describeEachDataplane } from './rig/matrix';
import { TestService } from './rig/objects';

describeEachDataplane((backend) => {
  test.each(['difference', 'whole'])('no packet is lost while changes are applied, as %s', async (how) => {
    const node = await BywayNode.create(backend);
    const web = new TestService('IPv4');
    const servers = node.secondary.servers(web.family);
    await node.publish(...web.objects(servers));
    const pod = await node.pod();
    const load = startLoad(pod.namespace, { ...web, protocol: 'udp', intervalMs: 1 });
    await load.advance();
    for (let round = 0; round < (backend === 'nftables' ? 40 : 4); round++) {
      if (how === 'whole') await pod.useDataplane(backend);
      await node.publish(web.slice(round % 2 ? servers : servers.slice(3)));
      expect(pod.how).toBe(how);
    }
    await load.advance();
    expect((await load.stop()).failures).toEqual([]);
    await node.reset();
  });

  if (backend !== 'nftables') return;

  // The race is too rare to wait for. This is what such a packet meets: a chain that has no rule yet.
  test('a packet that a transaction overtakes in the dispatch still gets a backend', async () => {
    const node = await BywayNode.create(backend);
    const web = new TestService('IPv4');
    const [address] = node.secondary.servers(web.family);
    await node.publish(...web.objects([address]));
    const pod = await node.pod();
    await pod.namespace.nft('add chain ip byway unborn; insert rule ip byway nat-output goto unborn');
    expect(await answer(pod.namespace, web)).toMatchObject({ address });
    await node.reset();
  });
});
