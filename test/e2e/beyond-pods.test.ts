import { Label } from '../../src/model/api/names';
import { Daemon } from '../lab/daemon';
import { BACKEND_PORT, NETWORK, pod, service } from '../lab/manifests';
import { ask, seen } from '../lab/traffic';
import { untilReaches, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { cluster, byway, newTenant } = useCluster();

test('a Service without a selector reaches a machine outside the cluster, as long as its slice says so', async () => {
  const tenant = await newTenant('appliance');
  const address = tenant.address(200);
  const appliance = await cluster.addHost(tenant.namespace, [`${address}/24`]);
  await new Daemon(appliance, 'probe').start([appliance.probe, 'serve', `${BACKEND_PORT}`]);
  const slice = {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: 'by-hand', labels: { [Label.ServiceName]: 'nas' } },
    addressType: 'IPv4',
    ports: [{ name: 'tcp', port: BACKEND_PORT }],
    endpoints: [{ addresses: [address] }],
  };
  await tenant.apply(
    tenant.network(),
    service('nas', { spec: { selector: undefined } }),
    slice,
    pod('client'),
  );
  const [client, vip] = await Promise.all([tenant.pod('client'), tenant.vip('nas')]);
  expect(seen(await untilReaches(client, vip, [address]), 'source')).toEqual([await client.address()]);

  await tenant.kubectl('delete', 'endpointslice', 'by-hand');
  await eventually(async () => expect((await ask(client, vip)).failures).toEqual(['Connection refused']));
  await appliance.kill();
});

test('with --host-network, the node itself is a client', async () => {
  const tenant = await newTenant('host');
  const node = cluster.node('n1');
  const [agent] = byway.agents;
  await tenant.apply(tenant.network(), service('web'), pod('web', { app: 'web', node: 'n1' }));
  // A macvlan's parent can't reach its children, but a sibling can.
  await node.ip(
    'link add host0 link data0 up type macvlan mode bridge',
    `address add ${tenant.address(200)}/24 dev host0`,
  );
  const vip = await tenant.vip('web');
  try {
    await agent.run(['--host-network', `${tenant.namespace}/${NETWORK}:host0`]);
    const tally = await untilReaches(node, vip, [await (await tenant.pod('web')).address()]);
    expect(seen(tally, 'source')).toEqual([tenant.address(200)]);

    await agent.run();
    await eventually(async () => {
      expect(await node.run(['ip', 'route', 'show', vip.address])).toBe('');
      expect(await node.run(['nft', 'list', 'tables'])).not.toContain('byway');
    });
  } finally {
    await node.ip('link delete host0');
    await agent.run();
  }
});
