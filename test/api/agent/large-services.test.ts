import { SERVICE_LIMITS } from '../../../src/model/service/limits';
import { Snapshot } from '../../../src/state/snapshot';
import { startControlPlane } from '../../lab/control-plane';
import { attachment, service, userSlice } from '../../lab/manifests';
import { AgentNode } from '../../support/agent-node';
import { eventually } from '../../support/eventually';

const SERVICES = '/api/v1/namespaces/default/services';
const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';

let api, node, client;
beforeAll(async () => {
  api = await startControlPlane();
  node = await AgentNode.prepare(api);
  await node.startAgent();
  await api.apply([attachment('data', node.macvlan)]);
  client = await node.sandbox('data');
  expect(await client.call('ADD')).toMatchObject({ code: 0, stderr: '' });
});
afterAll(() => api?.stop());

const numbers = (count) => Array.from({ length: count }, (_, index) => index + 1);
const addresses = (count) => numbers(count).map((host) => `172.30.${host >> 8}.${host & 255}`);
const portsOf = (count) => numbers(count).map((port) => ({ name: `p${port}`, port }));
const rules = () => client.run('nft --handle list ruleset');

async function publish(name, ports, endpoints) {
  const spec = { selector: undefined, ports: portsOf(ports) };
  const { spec: created } = await api.request('POST', SERVICES, service(name, { spec }));
  await api.request('POST', SLICES, { ...userSlice(name, addresses(endpoints)), ports: portsOf(ports) });
  return created.clusterIP;
}

/** How many ports of this ClusterIP lead to backends in the client, once it has the route. */
function untilServes(clusterIP, count) {
  return eventually(async () => {
    expect((await client.programmed(clusterIP)).route).toBe(true);
    const services = await client.run('nft list map ip byway services-0');
    expect(services.split(`${clusterIP} . tcp`).length - 1).toBe(count);
  });
}

test('backends keep their positions, also for the next agent and the plugin', async () => {
  await untilServes(await publish('web', 1, 5), 1);
  await api.request('PATCH', `${SLICES}/web`, {
    endpoints: userSlice('web', addresses(5).slice(1)).endpoints,
  });
  await eventually(async () => expect(await rules()).toMatch(/0x0+ : 172\.30\.0\.5 /));
  const before = await rules();
  await node.startAgent();
  await eventually(async () => (await node.metric('pods')) === 1);
  expect(await rules()).toBe(before);
  const [{ vips }] = new Snapshot(node.layout).servicesOn('default/data');
  expect(vips[0].ports[0].backends).toMatch(/^ac1e0005/);
});

test('a Service past a limit is refused with an Event, alone, and is served once it has shrunk', async () => {
  const [small, atLimit] = [await publish('small', 1, 1), await publish('at-limit', 250, 1000)];
  const tooLarge = await publish('too-large', 251, 1000);
  expect(250 * 1000).toBe(SERVICE_LIMITS.backends);
  await eventually(async () => expect(await node.warnings('too-large')).toContain('ServiceTooLarge'));
  await untilServes(tooLarge, 0);
  await untilServes(atLimit, 250);
  await untilServes(small, 1);

  await api.request('PATCH', `${SLICES}/too-large`, { endpoints: userSlice('', addresses(990)).endpoints });
  await untilServes(tooLarge, 251);
  expect(await client.call('CHECK')).toMatchObject({ code: 0 });
});

test("one past its namespace's limit is refused until an older one goes", async () => {
  // Last by name too, as creation times count in seconds.
  const late = await publish('youngest', 10, 1000);
  await eventually(async () => expect(await node.warnings('youngest')).toContain('NamespaceLimitExceeded'));
  await untilServes(late, 0);
  expect(await node.warnings('at-limit')).not.toContain('NamespaceLimitExceeded');
  await api.request('DELETE', `${SERVICES}/at-limit`);
  await untilServes(late, 10);
});
