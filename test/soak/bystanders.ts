import assert from 'node:assert/strict';
import type { Stage } from './stage';

const TABLE =
  'table inet theirs { chain output { type filter hook output priority 10; udp dport 9 drop; }; }';

/** Gives each resident a table and a route of its own, and returns a check that nothing foreign has changed. */
export async function plantBystanders({ residents }: Stage): Promise<() => Promise<void>> {
  for (const resident of residents) {
    await resident.run(['nft', TABLE]);
    // Shaped like one of Byway's, but for the protocol.
    await resident.run(['ip', 'route', 'add', '10.96.0.1/32', 'dev', 'net1', 'proto', 'static']);
  }
  const show =
    'nft list table inet theirs; ip route show proto static; ip route show default; ip -6 route show default';
  const read = () => Promise.all(residents.map((resident) => resident.run(['sh', '-ec', show])));
  const planted = await read();
  return async () => assert.deepEqual(await read(), planted);
}
