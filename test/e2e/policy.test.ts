import { join } from 'node:path';
import { ROOT } from '../../build/paths';
import { ADDRESS_CONDITION } from '../../src/model/api/address-condition';
import { askingFirst, BACKEND_PORT, pod, policy, service } from '../lab/manifests';
import { startLoad } from '../lab/traffic';
import { untilAllowed, untilDropped, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';

const { byway, newTenant } = useCluster();

afterEach(() => byway.startAll());

test('an init container is filtered, by the backend that a Service gives it', async () => {
  const tenant = await newTenant('first');
  const to = [{ podSelector: { matchLabels: { app: 'web' } } }];
  await tenant.apply(
    tenant.network(),
    policy('jobs', { app: 'job', egress: [{ to, ports: [{ port: 'main-tcp' }] }] }),
    ...['web', 'db'].flatMap((app) => [service(app), pod(app, { app, node: 'n2' })]),
    pod('seen', { app: 'job', node: 'n1' }),
    pod('free', { node: 'n1' }),
  );
  const [seen, free] = await Promise.all([tenant.pod('seen'), tenant.pod('free')]);
  const [web, db] = await Promise.all([tenant.vip('web'), tenant.vip('db')]);
  await Promise.all([untilAllowed(seen, web), untilAllowed(free, db), untilDropped(seen, db)]);

  const job = (name, question) => pod(name, { app: 'job', node: 'n1', spec: askingFirst(question) });
  await tenant.apply(job('allowed', web), job('denied', db));
  await tenant.pod('allowed');
  await eventually(async () => expect((await tenant.get('pods/denied')).status.phase).toBe('Failed'));
  expect(await tenant.kubectl('logs', 'denied', '-c', 'first')).toContain('Connection timed out');
});

test('the example holds while no daemon runs, and the kubelet leaves the condition alone', async () => {
  const tenant = await newTenant('closed');
  const ports = [{ name: 'http', containerPort: BACKEND_PORT }];
  await tenant.apply(
    tenant.network(),
    pod('web', { app: 'web', node: 'n1', container: { ports } }),
    ...['client', 'stranger'].map((name) => pod(name, { node: 'n2' })),
  );
  await tenant.kubectl('apply', '-f', join(ROOT, 'conf/examples/policy.yaml'));
  const [web, client, stranger] = await Promise.all(
    ['web', 'client', 'stranger'].map((name) => tenant.pod(name)),
  );
  const question = { address: await web.address(), port: BACKEND_PORT };
  await untilDropped(client, question);
  await tenant.kubectl('label', 'pod', 'client', 'role=client');
  await untilAllowed(client, question);
  expect((await tenant.get('pods/web')).status.conditions).toContainEqual(
    expect.objectContaining({ type: ADDRESS_CONDITION, message: expect.stringContaining(question.address) }),
  );

  const [allowed, denied] = [
    startLoad(client, question),
    startLoad(stranger, { ...question, timeoutMs: 20 }),
  ];
  const advance = () => Promise.all([allowed.advance(), denied.advance()]);
  await Promise.all([byway.controller, ...byway.agents].map((daemon) => daemon.stop()));
  await advance();
  await byway.startAll();
  await advance();
  expect([(await allowed.stop()).failures, (await denied.stop()).answers]).toEqual([[], []]);
  await untilAllowed(stranger, { address: await web.address('eth0'), port: BACKEND_PORT });
});
