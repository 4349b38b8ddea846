import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { EXECUTABLE } from '../../../build/paths';
import { metric } from '../../support/daemon';
import { eventually } from '../../support/eventually';
import { OPTIONS, startEnv } from '../controller/env';
import { Nodes } from './nodes';
import { IP_ADDRESSES, createFixture } from './fixture';

const LEASE = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases/byway-controller';

describe('a controller', () => {
  let env, api;
  beforeAll(async () => {
    env = await startEnv();
    api = env.api;
    // It makes the attachments' CRD.
    const { stop } = await env.startController();
    await env.tenant();
    await stop();
  });
  afterAll(() => env?.stop());

  /** Runs the executable, and kills it once it has logged `count` lines with `message`. */
  async function killAfter(count, message) {
    const child = spawn(EXECUTABLE, ['controller', '--kubeconfig', env.kubeconfig]);
    const closed = once(child, 'close');
    let seen = 0;
    createInterface(child.stderr).on('line', (line) => {
      if (line.includes(message) && ++seen === count) child.kill('SIGKILL');
    });
    try {
      await eventually(() => seen >= count, { timeoutMs: 60_000 });
    } finally {
      child.kill('SIGKILL');
    }
    await closed;
    // The next one needn't wait for the Lease to run out.
    await api.request('DELETE', LEASE);
  }

  test('that is killed amid 200 claims gives no address twice, leaks none and overcommits nothing', async () => {
    const fixture = await createFixture(env, { ofClass: { bandwidth: '3G' } });
    const names = Array.from({ length: 200 }, (_, n) => `c${n}`);
    await Promise.all(names.map((name) => fixture.claim(name, { bandwidth: '50M' })));
    await killAfter(60, 'gave an address');
    const early = await fixture.allocations();
    expect(early.length).toBeGreaterThanOrEqual(60);
    const { items: midway } = await api.get(fixture.claimPath(''));
    expect(midway.filter(({ status }) => status?.phase === 'Bound').length).toBeLessThan(200);

    // One that had been given an address goes while nobody watches.
    const gone = (await api.get(`${IP_ADDRESSES}/${early[0]}`)).spec.parentRef.name;
    await fixture.delete(fixture.claimPath(gone));
    await fixture.claim('late', { bandwidth: '50M' });
    await killAfter(1, 'released an address');
    const { stop } = await env.startController();
    const claims = await eventually(
      async () => {
        const { items } = await api.get(fixture.claimPath(''));
        expect(items.filter(({ status }) => status?.phase === 'Bound')).toHaveLength(200);
        return items;
      },
      { timeoutMs: 60_000, intervalMs: 500 },
    );

    const addresses = claims.flatMap(({ status }) => status.addresses);
    expect(new Set(addresses).size).toBe(200);
    await fixture.expectAllocations(addresses);
    const balancers = await fixture.balancers();
    expect(balancers.map(({ status }) => status.allocated).sort()).toEqual(['1G', '3G', '3G', '3G']);
    const shares = balancers.flatMap(({ metadata, status }) =>
      status.shares.map((share) => `${share.claim} ${share.addresses} ${metadata.name}`),
    );
    expect(shares.sort()).toEqual(
      claims
        .map(
          ({ metadata, status }) =>
            `${fixture.name}/${metadata.name} ${status.addresses} ${status.loadBalancerName}`,
        )
        .sort(),
    );
    for (const { metadata } of balancers) await new Nodes(fixture, metadata.name).pending(2);
    await stop();
  });

  test('that restarts writes nothing, and with a new image replaces only the standby at first', async () => {
    const first = await env.startController();
    const fixture = await createFixture(env);
    await fixture.bound('early');
    await fixture.service('web');
    await fixture.service('public', { type: 'NodePort', externalIPs: [fixture.v4(5)] });
    await eventually(async () => {
      const { shares } = await fixture.expect(fixture.balancerPath(), { shares: [{}, {}, {}, {}] });
      expect(shares.flatMap(({ ports }) => ports)).toHaveLength(3);
    });
    // A lower address is free, should anything be picked anew.
    await fixture.delete(fixture.claimPath('early'));
    await fixture.expect(fixture.poolPath(), { used: '3' });
    const nodes = new Nodes(fixture);
    const [, standby] = await nodes.startBoth();
    for (const name of ['web', 'public'])
      await fixture.expect(fixture.servicePath(name), { 'byway.dev/Exposed': 'True Answering' });
    await first.stop();
    const paths = [
      fixture.balancerPath(),
      fixture.poolPath(),
      fixture.servicePath('web'),
      fixture.servicePath('public'),
    ];
    const state = async () => [
      await Promise.all(paths.map((path) => api.get(path))),
      (await api.get(fixture.claimPath(''))).items,
      await nodes.pods(),
      await fixture.allocations(),
    ];
    const before = await state();

    const second = await env.startController();
    await fixture.tenant.outlastGrace();
    for (const queue of ['allocation', 'gateways', 'exposure'])
      expect(await metric(second, 'byway_sync_duration_seconds_count', { queue })).toBeGreaterThan(0);
    expect(await state()).toEqual(before);
    await second.stop();

    await api.request(
      'DELETE',
      '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/byway-gateways',
    );
    await env.startController({
      gatewayImage: { ...OPTIONS.gatewayImage, name: 'byway.invalid/byway:next' },
    });
    const [fresh] = await nodes.pending(1);
    expect(fresh.spec.containers[0].image).toBe('byway.invalid/byway:next');
    expect(await nodes.terminating()).toEqual([standby.name]);
  });
});

test('without the IPAddress API, pools say so and ClusterIP Services work', async () => {
  const env = await startEnv({
    apiServerFlags: ['--emulated-version=1.32'],
  });
  try {
    await expect(env.api.get(IP_ADDRESSES)).rejects.toMatchObject({ status: 404 });
    await env.startController();
    const fixture = await createFixture(env);
    await fixture.expect(fixture.poolPath(), { Ready: 'False IPAddressAPIMissing' });
    await fixture.refused('c', {}, 'IPAddressAPIMissing');
    await Promise.all([fixture.tenant.service('web'), fixture.tenant.pod(1)]);
    await fixture.tenant.expectAddresses('web', ['192.168.0.1']);
    await eventually(async () => expect(await fixture.portals('web')).toMatchObject([{ type: 'ClusterIP' }]));
  } finally {
    await env.stop();
  }
});
