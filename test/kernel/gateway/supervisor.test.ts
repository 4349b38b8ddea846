import { writeFileSync } from 'node:fs';
import { Member, order, untilOneHolds } from './member';
import { near, Rig } from './rig';

let rig: Rig;
beforeAll(async () => {
  rig = await Rig.start();
});
afterAll(() => rig?.site.remove());

const install = ({ pod }: Member, name: string, script: string) =>
  writeFileSync(pod.path(`/run/bin/${name}`), `#!/bin/sh\n${script}\n`, { mode: 0o755 });

test.concurrent('a keepalived that is slow to start is waited for', async () => {
  const member = await Member.create(await rig.pod(10));
  await member.pod.run([
    'sh',
    '-c',
    'cd /run && mkdir real && touch real/keepalived && mount --bind bin/keepalived real/keepalived && umount bin/keepalived && rm bin/keepalived',
  ]);
  install(member, 'keepalived', 'sleep 3; exec /run/real/keepalived "$@"');
  await member.start();
  await order([member], [101]);
  await untilOneHolds([member]);
  expect(member.daemon.logs()).not.toContain('starting keepalived anew');
});

test.concurrent('a fence that failed to load is loaded later, and its gateway stays the holder', async () => {
  const [member, client] = [await Member.create(await rig.pod(11)), await rig.host('near', 30)];
  install(member, 'nft', 'exit 1');
  await member.start();
  await order([member], [102]);
  await untilOneHolds([member]);
  expect(member.daemon.logs()).toContain('without the fence');

  const pids = member.keepalivedPids;
  await member.pod.run(['rm', '/run/bin/nft']);
  await member.daemon.waitUntil(async () =>
    expect(await member.pod.run(['nft', 'list', 'set', 'netdev', 'byway', 'heartbeat'])).toContain(
      'elements',
    ),
  );
  await untilOneHolds([member]);
  expect(await member.pod.run(['nft', 'list', 'table', 'netdev', 'byway'])).toContain(near(102, 4));
  expect(await rig.netTool.whoHas(client, near(102, 4))).toEqual([await member.pod.mac()]);
  expect(member.keepalivedPids).toEqual(pids);
});
