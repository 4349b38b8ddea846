import { askingFirst, pod, service } from '../lab/manifests';
import { ask, seen } from '../lab/traffic';
import { addressesOf, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { newTenant } = useCluster();

const selector = { app: 'web' };
const backendsAndClient = [
  ...['n1', 'n2'].map((node) => pod(`web-${node}`, { app: 'web', node })),
  pod('client'),
];

async function expectServed(tenant, name, families) {
  const [client, backends] = await Promise.all([tenant.pod('client'), tenant.pods('web', 2)]);
  for (const [index, family] of families.entries()) {
    for (const protocol of ['tcp', 'udp']) {
      const vip = { ...(await tenant.vip(name, index)), protocol };
      const tally = await untilReaches(client, vip, await addressesOf(backends, family));
      expect(seen(tally, 'source')).toEqual([await client.address('net1', family)]);
    }
  }
}

test.concurrent('a dual-stack network serves every ipFamilyPolicy', async () => {
  const tenant = await newTenant('dual');
  await tenant.apply(
    tenant.network([4, 6]),
    service('single', { spec: { selector, ipFamilyPolicy: 'SingleStack', ipFamilies: ['IPv6'] } }),
    service('prefer', { spec: { selector, ipFamilyPolicy: 'PreferDualStack' } }),
    service('require', {
      spec: { selector, ipFamilyPolicy: 'RequireDualStack', ipFamilies: ['IPv6', 'IPv4'] },
    }),
    ...backendsAndClient,
  );
  await expectServed(tenant, 'single', [6]);
  await expectServed(tenant, 'prefer', [4, 6]);
  await expectServed(tenant, 'require', [6, 4]);
});

test.concurrent("an IPv6-only network serves an init container's first connection", async () => {
  const tenant = await newTenant('six');
  await tenant.apply(
    tenant.network([6]),
    service('web', { spec: { ipFamilies: ['IPv6'] } }),
    ...backendsAndClient,
  );
  await expectServed(tenant, 'web', [6]);

  await tenant.apply(pod('eager', { spec: askingFirst(await tenant.vip('web')) }));
  const eager = await tenant.pod('eager');
  expect(await eager.logs('first')).toContain(`ok ${await eager.address('net1', 6)} `);
});

test.concurrent(
  'a family that the network lacks gets an Event and no traffic, and the other works',
  async () => {
    const tenant = await newTenant('lacking');
    await tenant.apply(
      tenant.network([4]),
      service('web', { spec: { ipFamilyPolicy: 'RequireDualStack' } }),
      ...backendsAndClient,
    );
    await expectServed(tenant, 'web', [4]);
    expect((await ask(await tenant.pod('client'), await tenant.vip('web', 1))).answers).toEqual([]);
    await eventually(async () => {
      expect(await tenant.warnings('web')).toContainEqual({
        reason: 'FamilyNotOnNetwork',
        message: expect.stringContaining('IPv6'),
      });
    });
  },
);
