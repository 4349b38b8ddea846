/** Byway as the IPAM plugin, under real kubelets. */
import { Annotation } from '../../src/model/api/names';
import { attachment, BACKEND_PORT, NETWORK, pod, service, statefulSet } from '../lab/manifests';
import { ask } from '../lab/traffic';
import { addressesOf, untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';
import { delegateAsMultus } from '../support/multus';

const { cluster, newTenant } = useCluster();
const BRIEF = { terminationGracePeriodSeconds: 1 };

const macvlan = (ipam) => ({ type: 'macvlan', master: 'data0', ipam: { type: 'byway', ...ipam } });
const network = (ipam, name = NETWORK) => attachment(name, macvlan(ipam));
const subnetOf = (tenant) => `${tenant.address(0)}/24`;
const untilTaken = (tenant, addresses) =>
  eventually(async () => expect(await tenant.podAddresses()).toEqual([...addresses].sort()));

test.concurrent('a range of five serves five pods, and a sixth once one is deleted', async () => {
  const tenant = await newTenant('full');
  const all = [10, 11, 12, 13, 14].map((host) => tenant.address(host));
  await tenant.apply(
    network({ range: subnetOf(tenant), range_start: all[0], range_end: all[4] }),
    ...['n1', 'n2', 'n1', 'n1', 'n1'].map((node, at) => pod(`web-${at}`, { app: 'web', node, spec: BRIEF })),
  );
  const pods = await tenant.pods('web', 5);
  expect(await addressesOf(pods)).toEqual(all);

  await tenant.apply(pod('sixth', { node: 'n2' }));
  const message = await tenant.warning('sixth', 'FailedCreatePodSandBox');
  expect(message).toContain(`range ${all[0]}-${all[4]}/24`);
  expect(message).toMatch(/is full.*Widen/);

  const freed = await pods[0].address();
  await tenant.kubectl('delete', 'pod', pods[0].name);
  expect(await (await tenant.pod('sixth')).address()).toBe(freed);
  const { answers } = await ask(pods[2], { address: freed, port: BACKEND_PORT });
  expect(answers).toMatchObject([{ hostname: 'sixth' }]);
});

test.concurrent("after a change from host-local, no running pod's address is given again", async () => {
  const tenant = await newTenant('changed');
  const all = [100, 101, 102, 103].map((host) => tenant.address(host));
  await tenant.apply(
    tenant.hostLocalNetwork(),
    ...['n1', 'n2'].map((node) => pod(`old-${node}`, { app: 'old', node, spec: BRIEF })),
  );
  const old = await addressesOf(await tenant.pods('old', 2));
  expect(old).toEqual(all.slice(0, 2));

  await tenant.apply(
    network({ range: `${all[0]}-${all[3]}/24` }),
    ...['n1', 'n2'].map((node) => pod(`new-${node}`, { app: 'new', node })),
  );
  expect(await addressesOf(await tenant.pods('new', 2))).toEqual(all.slice(2));

  await tenant.apply(pod('heir', { node: 'n2' }));
  expect(await tenant.warning('heir', 'FailedCreatePodSandBox')).toContain('is full');
  await tenant.kubectl('delete', 'pod', 'old-n1');
  expect(await (await tenant.pod('heir')).address()).toBe(old[0]);
  expect(tenant.leases()).toEqual([old[1]]);
});

test.concurrent('a pod gets the address that it asks for, unless another has it', async () => {
  const tenant = await newTenant('asking');
  const networks = JSON.stringify([{ name: NETWORK, ips: [`${tenant.address(77)}/24`] }]);
  await tenant.apply(network({ range: subnetOf(tenant) }), pod('first', { node: 'n1', networks }));
  expect(await (await tenant.pod('first')).address()).toBe(tenant.address(77));

  await tenant.apply(pod('second', { node: 'n2', networks }));
  const message = await tenant.warning('second', 'FailedCreatePodSandBox');
  expect(message).toContain(`${tenant.address(77)}, which is held by pod ${tenant.namespace}/first`);
  expect(await tenant.podAddresses()).toEqual([tenant.address(77)]);
});

test.concurrent('with ipRanges a pod has an address of each family, and both are freed', async () => {
  const tenant = await newTenant('families');
  const ipRanges = [{ range: subnetOf(tenant) }, { range: `${tenant.address(0, 6)}/64` }];
  await tenant.apply(
    network({ ipRanges }),
    ...['n1', 'n2'].map((node) => pod(node, { app: 'web', node, spec: BRIEF })),
  );
  const pods = await tenant.pods('web', 2);
  for (const family of [4, 6]) {
    const peer = { address: await pods[1].address('net1', family), port: BACKEND_PORT };
    expect((await ask(pods[0], peer)).answers).toMatchObject([{ hostname: 'n2' }]);
  }
  await untilTaken(tenant, [...(await addressesOf(pods, 4)), ...(await addressesOf(pods, 6))]);
  await tenant.kubectl('delete', 'pods', '--all');
  await untilTaken(tenant, []);
});

test.concurrent("a StatefulSet's pod keeps its address on any node, until its ordinal goes", async () => {
  const tenant = await newTenant('stateful');
  const on = (node) => statefulSet('db', 2, { node, spec: BRIEF });
  await tenant.apply(network({ range: subnetOf(tenant) }), on('n1'));
  const before = await tenant.pods('db', 2);
  const addresses = await Promise.all(before.map((each) => each.address()));
  const successorOf = ({ name, object }) =>
    eventually(async () => {
      const next = await tenant.pod(name);
      return next.object.metadata.uid !== object.metadata.uid && next;
    });

  await tenant.kubectl('delete', 'pod', 'db-0');
  const again = await successorOf(before[0]);
  expect([again.node.name, await again.address()]).toEqual(['n1', addresses[0]]);

  await tenant.apply(on('n2'));
  for (const [index, old] of [again, before[1]].entries()) {
    const moved = await successorOf(old);
    expect([moved.node.name, await moved.address()]).toEqual(['n2', addresses[index]]);
  }

  await tenant.kubectl('scale', 'statefulset', 'db', '--replicas=1');
  await untilTaken(tenant, [addresses[0]]);
  await tenant.kubectl('delete', 'statefulset', 'db');
  await untilTaken(tenant, []);
});

test.concurrent('a pod whose sandbox is made again keeps its address', async () => {
  const tenant = await newTenant('remade');
  await tenant.apply(network({ range: subnetOf(tenant) }), pod('web', { spec: BRIEF }));
  const web = await tenant.pod('web');
  const address = await web.address();
  expect(await (await web.remakeSandbox()).address()).toBe(address);
  expect(await tenant.podAddresses()).toEqual([address]);
});

test.concurrent('a static pod gets an address, which is freed with its file', async () => {
  const tenant = await newTenant('static');
  await tenant.apply(network({ range: subnetOf(tenant) }));
  const web = tenant.addStaticPod(cluster.node('n2'), pod('web', { spec: BRIEF }));
  try {
    const address = await (await web.started()).address();
    // The API has only its mirror, under another UID.
    await eventually(async () =>
      expect((await tenant.get('pods/web-n2')).metadata.annotations[Annotation.NetworkStatus]).toContain(
        `"${address}"`,
      ),
    );
    expect(await tenant.podAddresses()).toEqual([address]);
  } finally {
    web.remove();
  }
  await untilTaken(tenant, []);
});

test.concurrent('a bad key fails that pod with the range, the key and the cure, and no other', async () => {
  const tenant = await newTenant('typo');
  const range = subnetOf(tenant);
  await tenant.apply(
    network({ range }),
    network({ range, exlude: [`${tenant.address(0)}/28`] }, 'typo'),
    pod('good'),
    pod('bad', { networks: 'typo' }),
  );
  const message = await tenant.warning('bad', 'FailedCreatePodSandBox');
  expect(message.replaceAll('\\', '')).toContain(
    `range "${range}": "exlude" is an unknown key. Write "exclude"`,
  );
  await untilTaken(tenant, [await (await tenant.pod('good')).address()]);
});

test.concurrent('where Multus attaches, a pod gets an address, which is freed without a DEL', async () => {
  const tenant = await newTenant('multus');
  const config = macvlan({ range: subnetOf(tenant) });
  await tenant.apply(
    attachment(NETWORK, config),
    service('web'),
    pod('web', { app: 'web', node: 'n1', networks: null, spec: BRIEF }),
    pod('client', { node: 'n2' }),
  );
  const [web, client] = await Promise.all([tenant.pod('web'), tenant.pod('client')]);
  await delegateAsMultus(tenant, web, config);
  await untilReaches(client, await tenant.vip('web'), [await web.address()]);
  await untilTaken(tenant, await addressesOf([web, client]));

  await tenant.kubectl('delete', 'pod', 'web');
  await untilTaken(tenant, [await client.address()]);
});
