import { eventually } from '../../support/eventually';
import { startEnv } from '../controller/env';
import { Nodes } from './nodes';
import { createFixture } from './fixture';

let env;
beforeAll(async () => {
  env = await startEnv();
  await env.startController();
});
afterAll(() => env?.stop());

const ports = (count, nameLength) =>
  Array.from({ length: count }, (_, index) => ({
    name: `p${index}`.padEnd(nameLength, 'x'),
    port: 10_000 + index,
  }));

test.each([
  ['100 ports', { ports: ports(100, 15) }, 0, 100],
  ['100 ports and little room for annotations', { ports: ports(100, 15) }, 261_000, 0],
  ['no room for annotations', { ports: ports(1, 0) }, 262_000, undefined],
  ['3,000 ports', { ports: ports(3000, 0), allocateLoadBalancerNodePorts: false }, 0, 16],
  ['4,096 ports with long names', { ports: ports(4096, 63), allocateLoadBalancerNodePorts: false }, 0, 16],
])('a dual-stack Service with %s shows its addresses', async (_, spec, noteBytes, listed) => {
  const fixture = await createFixture(env, { pool: null });
  await fixture.pool('main', { cidrs: [fixture.v4('0/24'), `${fixture.v6(0)}/112`] });
  const [name, long] = ['s'.repeat(63), 'n'.repeat(62)];
  const tenant = await env.tenant({}, `${long}${fixture.n}`);
  const annotations = { note: 'x'.repeat(noteBytes) };
  await tenant.pod(1, { links: [{ name: fixture.network, ips: [fixture.v4(200), fixture.v6('1:1')] }] });
  await fixture.service(name, { ...spec, ipFamilyPolicy: 'RequireDualStack', annotations }, tenant);
  await eventually(
    async () =>
      (await env.api.get(fixture.balancerPath())).status.shares[0].ports.length === spec.ports.length,
  );
  await new Nodes(fixture).startBoth();

  const { loadBalancer } = await fixture.expect(fixture.servicePath(name, tenant), {
    'byway.dev/Exposed': 'True Answering',
  });
  expect(loadBalancer.ingress).toHaveLength(2);
  const portals = await fixture.portals(name, tenant);
  const omitted = spec.ports.length - listed || undefined;
  expect(portals.map((portal) => [portal.type, portal.ports.length, portal.omittedPorts])).toEqual(
    listed === undefined ? [] : ['ClusterIP', 'LoadBalancer'].map((type) => [type, listed, omitted]),
  );
  const slices = await tenant.expectAddresses(name, [fixture.v4(200), fixture.v6('1:1')]);
  expect(slices[0].ports).toHaveLength(spec.ports.length);
});
