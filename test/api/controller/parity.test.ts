import { eventually } from '../../support/eventually';
import { MANAGED_BY, startEnv } from './env';

let env, t;
const container = (name, ports, rest = {}) => ({ name, image: 'none', ports, ...rest });
const serving = (containerPort) => ({ containers: [container('c', [{ name: 'app', containerPort }])] });

beforeAll(async () => {
  env = await startEnv({
    controllerManager: true,
    apiServerFlags: ['--disable-admission-plugins=ServiceAccount'],
  });
  await env.startController();
  t = await env.tenant();
  await env.api.request('POST', '/api/v1/nodes', { metadata: { name: 'zoneless' } });
  const initial = (rest) => ({
    initContainers: [container('i', [{ name: 'app', containerPort: 7000 }], rest)],
  });
  await Promise.all([
    t.pod(1, { spec: { ...serving(8000), hostname: 'one', subdomain: 'headless' } }),
    t.pod(2, { spec: { ...serving(9000), nodeName: 'n2', hostname: 'two', subdomain: 'other' } }),
    t.pod(3, { spec: serving(8000), ready: false }),
    t.pod(4, { spec: serving(8000) }),
    t.pod(5, { spec: initial({ restartPolicy: 'Always' }) }),
    t.pod(6, { spec: initial({}) }),
    t.pod(7, { phase: 'Failed' }),
    t.pod(8, { phase: 'Succeeded' }),
    t.pod(9, { started: false }),
    t.pod(10, { spec: { nodeName: 'zoneless' } }),
    t.pod(11, { labels: { app: 'other' } }),
    t.pod(12, { spec: { nodeName: 'gone' } }),
  ]);
  await t.delete('pods', 'p4', { gracePeriodSeconds: 600 });
});
afterAll(() => env?.stop());

/** All but addresses, ownership and order. */
function essence(slices) {
  const sorted = (list, key) => (list ?? []).sort((a, b) => key(a).localeCompare(key(b)));
  const stripped = slices.map(({ metadata, addressType, ports, endpoints }) => ({
    addressType,
    ports: sorted(ports, (port) => port.name),
    endpoints: sorted(endpoints, (each) => each.targetRef.name).map((each) => ({
      ...each,
      addresses: each.addresses.length,
    })),
    labels: { ...metadata.labels, [MANAGED_BY]: undefined },
    ownerReferences: metadata.ownerReferences,
  }));
  return sorted(stripped, (slice) => JSON.stringify([slice.addressType, slice.ports]));
}

const dual = { ipFamilyPolicy: 'RequireDualStack' };
const ports = [
  { name: 'named', port: 80, targetPort: 'app', appProtocol: 'http' },
  { name: 'named-udp', port: 80, targetPort: 'app', protocol: 'UDP' },
  { name: 'dns', port: 53, protocol: 'UDP' },
];

test.concurrent.each([
  [
    'plain',
    { labels: { team: 'a', 'service.kubernetes.io/headless': 'no', 'kubernetes.io/service-name': 'x' } },
  ],
  ['dual-stack', dual],
  ['ipv6', { ipFamilies: ['IPv6'] }],
  ['several-ports', { ports, ...dual }],
  ['named-port-alone', { ports: ports.slice(0, 1) }],
  ['headless', { clusterIP: 'None', ports: [] }],
  ['not-ready-too', { publishNotReadyAddresses: true, trafficDistribution: 'PreferClose' }],
  ['same-zone', { trafficDistribution: 'PreferSameZone' }],
  ['same-node', { trafficDistribution: 'PreferSameNode' }],
  ['no-pods', { selector: { app: 'nothing' }, ...dual }],
])("the slices of Service %s equal Kubernetes' own", async (name, spec) => {
  await t.service(name, spec);
  await eventually(async () => {
    const [ours, theirs] = await Promise.all([
      t.slices(name),
      t.slices(name, 'endpointslice-controller.k8s.io'),
    ]);
    expect(theirs).not.toEqual([]);
    expect(essence(ours)).toEqual(essence(theirs));
  });
});

test('a foreground deletion of a Service finishes', async () => {
  await t.service('doomed');
  await eventually(async () => (await t.slices('doomed')).length > 0);
  await t.delete('services', 'doomed', { propagationPolicy: 'Foreground' });
  await eventually(() =>
    expect(env.api.get(t.path('services', 'doomed'))).rejects.toMatchObject({ status: 404 }),
  );
  await t.expectNoSlices('doomed');
});
