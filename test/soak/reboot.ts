import assert from 'node:assert/strict';
import type { Json } from '../lab/api';
import { SERVICE_PORT } from '../lab/manifests';
import type { Pod } from '../lab/pod';
import { ask, type Client, type Question, seen } from '../lab/traffic';
import { eventually } from '../support/eventually';
import { settle } from './settle';
import type { Stage } from './stage';

/** It ends the first node's pods, and so comes after all other traffic. Kubernetes never withdraws the steady backends. */
export async function rebootNode(stage: Stage): Promise<void> {
  const { cluster, byway, journal, tenant, residents, steady, outsider } = stage;
  const [{ node }, survivor] = residents as [Pod, Pod];
  const [{ ip }]: Json[] = (await tenant.get('services/vip')).status.loadBalancer.ingress;
  const ways: [Client, Question][] = [
    [survivor, steady[0]!],
    [outsider, { address: ip, port: SERVICE_PORT }],
  ];
  const untilReach = async (backends: readonly Pod[]): Promise<void> => {
    const expected = (await Promise.all(backends.map((backend) => backend.address()))).sort();
    const reach = async (client: Client, question: Question): Promise<void> => {
      const tally = await ask(client, { ...question, timeoutMs: 100 }, 30);
      assert.deepEqual([tally.failures, seen(tally, 'address')], [[], expected]);
    };
    await Promise.all(ways.map((way) => eventually(() => reach(...way), { timeoutMs: 60_000 })));
  };

  journal.say(`reboot ${node.name}`);
  await node.kill();
  await journal.expect("the dead node's backend is avoided", () => untilReach([survivor]));
  journal.say('  its backend is avoided');
  await node.boot();
  await node.kubeProxy.start();
  await Promise.all([cluster.nodesReady(), byway.startAll()]);
  await journal.expect('all settles after the reboot', async () => {
    await settle(stage);
    await untilReach(await tenant.pods('steady', 2));
  });
  journal.count('reboots');
}
