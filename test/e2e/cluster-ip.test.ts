import { askingFirst, BACKEND_PORT, deployment, HEALTH_PORT, pod, service } from '../lab/manifests';
import { ask, count, seen, startLoad } from '../lab/traffic';
import { addressesOf, sample, untilReaches, useCluster } from '../support/e2e';

const { newTenant } = useCluster();

const readinessProbe = {
  tcpSocket: { port: HEALTH_PORT },
  periodSeconds: 1,
  failureThreshold: 1,
  timeoutSeconds: 10,
};

describe('an attachment, a Service and pods applied at once', () => {
  let tenant, vip, backends, clients, addresses;

  beforeAll(async () => {
    tenant = await newTenant('web');
    await tenant.apply(
      tenant.network(),
      service('web'),
      ...['n1', 'n2', 'n2'].map((node, index) =>
        pod(`web-${index}`, { app: 'web', node, container: { readinessProbe } }),
      ),
      ...['n1', 'n2'].map((node) => pod(`client-${node}`, { app: 'client', node })),
    );
    [vip, backends, clients] = await Promise.all([
      tenant.vip('web'),
      tenant.pods('web', 3),
      tenant.pods('client', 2),
    ]);
    addresses = await addressesOf(backends);
    for (const client of clients) await untilReaches(client, vip, addresses);
  });

  test('have no failed ADD', async () => {
    expect((await tenant.warnings()).filter(({ reason }) => reason === 'FailedCreatePodSandBox')).toEqual([]);
  });

  test.each(['tcp', 'udp'])(
    '%s reaches every backend on both nodes, from and to secondary addresses',
    async (protocol) => {
      for (const client of clients) {
        const tally = await sample(client, { ...vip, protocol });
        expect(tally.failures).toEqual([]);
        expect(seen(tally, 'hostname')).toEqual(['web-0', 'web-1', 'web-2']);
        expect(seen(tally, 'address')).toEqual(addresses);
        expect(seen(tally, 'port')).toEqual([BACKEND_PORT]);
        expect(seen(tally, 'source')).toEqual([await client.address()]);
      }
    },
  );

  test('a backend reaches its own Service, itself included', async () => {
    const tally = await untilReaches(backends[0], vip, addresses);
    expect(seen(tally, 'source')).toEqual([await backends[0].address()]);
  });

  test("an init container's first connection succeeds, with no retry", async () => {
    const spec = askingFirst(vip);
    await tenant.apply(
      ...['n1', 'n2', 'n1', 'n2'].map((node, index) => pod(`eager-${index}`, { app: 'eager', node, spec })),
    );

    for (const eager of await tenant.pods('eager', 4)) {
      const tally = count({ answers: [], failures: [] }, await eager.logs('first'));
      expect(tally.answers).toMatchObject([{ source: await eager.address(), port: BACKEND_PORT }]);
    }
  });

  test('an unready backend gets no new connection, until it is ready again', async () => {
    const [sick, ...healthy] = backends;
    const failProbes = (verb) =>
      sick.run(['iptables', verb, 'INPUT', '-p', 'tcp', '--dport', `${HEALTH_PORT}`, '-j', 'REJECT']);
    await failProbes('-A');
    const remaining = await addressesOf(healthy);
    for (const client of clients) {
      await untilReaches(client, vip, remaining);
      expect(seen(await ask(client, vip, 500), 'address')).toEqual(remaining);
    }
    // It would have answered.
    expect((await ask(clients[0], { address: await sick.address(), port: BACKEND_PORT })).failures).toEqual(
      [],
    );

    await failProbes('-D');
    for (const client of clients) await untilReaches(client, vip, addresses);
  });

  test("a pod that isn't on the Service's network can't reach it", async () => {
    const elsewhere = await newTenant('elsewhere');
    await elsewhere.apply(elsewhere.network(), pod('plain', { networks: null }), pod('other-network'));
    for (const name of ['plain', 'other-network']) {
      const outsider = await elsewhere.pod(name);
      const tallies = await Promise.all(
        ['tcp', 'udp'].map((protocol) => ask(outsider, { ...vip, protocol })),
      );
      expect(tallies.map(({ answers }) => answers)).toEqual([[], []]);
      expect(await outsider.run(['ip', 'route', 'get', vip.address])).toContain('dev eth0');
    }
  });
});

test('a rolling update under load, with a short preStop, loses nothing', async () => {
  const tenant = await newTenant('rolling');
  const container = { readinessProbe, lifecycle: { preStop: { sleep: { seconds: 2 } } } };
  await tenant.apply(tenant.network(), service('web'), deployment('web', 3, { container }), pod('client'));
  const [vip, client, before] = await Promise.all([
    tenant.vip('web'),
    tenant.pod('client'),
    tenant.pods('web', 3),
  ]);
  await untilReaches(client, vip, await addressesOf(before));

  // As with kube-proxy, a UDP flow stays with a backend for as long as that is reported as serving, which
  // is a moment past its exit. So it loses some datagrams, and must then move.
  const loads = [{}, { protocol: 'udp', held: true }].map((kind) => startLoad(client, { ...vip, ...kind }));
  await Promise.all(loads.map((load) => load.advance()));
  await tenant.kubectl('rollout', 'restart', 'deployment/web');
  await tenant.kubectl('rollout', 'status', 'deployment/web', '--timeout=80s');
  const after = await tenant.pods('web', 3);
  await Promise.all(loads.map((load) => load.advance(100)));
  const tallies = await Promise.all(loads.map((load) => load.stop()));

  expect(tallies[0].failures).toEqual([]);
  expect(seen(tallies[0], 'hostname')).toEqual([...before, ...after].map(({ name }) => name).sort());
  expect(after.map(({ name }) => name)).toContain(tallies[1].answers.at(-1).hostname);
});
