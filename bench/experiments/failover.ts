import { setTimeout as sleep } from 'node:timers/promises';
import { nowMs } from '../clock';
import type { Dataplane } from '../../src/proxy/dataplane';
import { iptables } from '../../src/proxy/iptables/dataplane';
import { nftables } from '../../src/proxy/nftables/dataplane';
import { Member, order, portOf, untilOneHolds } from '../../test/kernel/gateway/member';
import { near, Rig, share } from '../../test/kernel/gateway/rig';
import { Daemon } from '../../test/lab/daemon';
import { BACKEND_PORT, SERVICE_PORT } from '../../test/lab/manifests';
import { repeat } from '../repeat';
import type { Experiment, Session } from '../session';
import { Meter } from '../cluster/meter';

const Host = { gateways: [10, 11], backend: 21, client: 30, vip: 101 };
const PACE = { attemptMs: 10, pauseUs: 0, limitMs: 30_000 };
/** For the gateway whose link is back to become the standby. */
const RECOVERY_MS = 1000;
/** Moves each cut to another moment between two of VRRP's advertisements. */
const SHIFT_MS = 10;

/** The holder's link is cut, and a client connects until the other gateway lets it through. */
export const failover: Experiment = async (session, _scale, samples) => {
  for (const { name, mode } of session.proxies.filter(({ side }) => side === 'byway')) {
    const rules = mode === 'nftables' ? nftables : iptables('nft');
    const rig = await Rig.start();
    try {
      samples.add('time', name, await timeCuts(session, rig, rules));
    } finally {
      await rig.site.remove();
    }
  }
};

async function timeCuts(session: Session, rig: Rig, rules: Dataplane): Promise<number[]> {
  const meter = new Meter(await rig.host('near', Host.client), await Meter.compile(rig.site.directory));
  const backend = await rig.pod(Host.backend);
  await new Daemon(backend, 'meter').start([meter.path, 'serve', `${BACKEND_PORT}`]);
  const members = await Promise.all(
    Host.gateways.map(async (number) => {
      const pod = await rig.pod(number);
      await pod.balance(rules, [
        share(Host.vip, [{ port: SERVICE_PORT, to: [backend], target: BACKEND_PORT }]),
      ]);
      const member = await Member.create(pod);
      await member.start();
      return member;
    }),
  );
  await order(members, [Host.vip]);

  const vip = { address: near(Host.vip, 4), port: SERVICE_PORT };
  const targets = [{ netns: '/proc/self/ns/net', ...vip, backends: [near(Host.backend, 4)] }];
  const plan = session.repeats({ warmUp: 1, least: 10, most: 10, budgetMs: 0 });
  return repeat('cutting', plan, async (run) => {
    await sleep(RECOVERY_MS + run * SHIFT_MS);
    const holder = await untilOneHolds(members);
    await meter.confirm(targets);
    const port = await portOf(holder);
    // Starting `ip` counts against Byway.
    const beganMs = nowMs();
    await rig.site.ip(`link set ${port} down`);
    const ms = (await meter.confirm(targets, PACE)) - beganMs;
    await holder.until(() => !holder.holds);
    await rig.site.ip(`link set ${port} up`);
    return ms;
  });
}
