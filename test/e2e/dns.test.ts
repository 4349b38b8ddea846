import { join } from 'node:path';
import { ROOT } from '../../build/paths';
import { KUBERNETES_SLICE_MANAGER, Label } from '../../src/model/api/names';
import { API_ADDRESS } from '../lab/addresses';
import { service } from '../lab/manifests';
import { addressesOf, useCluster } from '../support/e2e';
import { eventually } from '../support/eventually';
import { describeWithTool } from '../support/tools';

const { cluster, newTenant } = useCluster();

describeWithTool('coredns', 'the StatefulSet example, through CoreDNS', () => {
  let tenant, pods, domain;

  beforeAll(async () => {
    tenant = await newTenant('dns');
    domain = `${tenant.namespace}.svc.cluster.local`;
    await tenant.apply(tenant.network([4, 6]));
    await Promise.all([
      cluster.startDns(),
      tenant.kubectl('apply', '-f', join(ROOT, 'conf/examples/statefulset.yaml')),
    ]);
    pods = await tenant.pods('db', 2);
  });
  afterAll(() => cluster.dns.kill());

  function untilAnswers(type, name, expected) {
    return eventually(async () => {
      const output = await pods[0].run([
        'busybox',
        'nslookup',
        `-type=${type}`,
        `${name}.${domain}`,
        API_ADDRESS,
      ]);
      const answers = output.matchAll(
        type === 'srv' ? /service = \d+ \d+ (.*)/g : /^Name:.*\nAddress: (.*)/gm,
      );
      expect([...new Set([...answers].map(([, answer]) => answer))].sort()).toEqual([...expected].sort());
    });
  }

  test.each([
    ['a', 4],
    ['aaaa', 6],
  ])('%s records hold secondary addresses only, for the Service and each pod', async (type, family) => {
    await untilAnswers(type, 'db-data', await addressesOf(pods, family));
    for (const pod of pods) await untilAnswers(type, `${pod.name}.db-data`, await addressesOf([pod], family));
  });

  test('SRV records name the pods', () =>
    untilAnswers(
      'srv',
      '_sql._tcp.db-data',
      pods.map(({ name }) => `5432 ${name}.db-data.${domain}`),
    ));

  test("the chart's own Service keeps its primary addresses", () =>
    untilAnswers(
      'a',
      'db',
      pods.map(({ object }) => object.status.podIP),
    ));

  test('a pod reaches another by name', async () => {
    await untilAnswers('a', 'db-1.db-data', await addressesOf([pods[1]]));
    expect(await pods[0].exec(['nc', 'db-1.db-data', '5432'])).toBe('db-1\n');
  });

  test('a headless Service with spec.selector has secondary addresses only', async () => {
    await tenant.apply(
      service('selected', { spec: { clusterIP: 'None', selector: { app: 'db' }, ports: [{ port: 5432 }] } }),
    );
    const theirs = [
      '-l',
      `${Label.ServiceName}=selected,${Label.SliceManagedBy}=${KUBERNETES_SLICE_MANAGER}`,
    ];
    await eventually(async () =>
      expect(await tenant.kubectl('get', 'endpointslices', ...theirs)).toContain(pods[0].object.status.podIP),
    );
    await untilAnswers('a', 'selected', await addressesOf(pods));
  });
});
