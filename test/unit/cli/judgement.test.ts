import { explain } from '../../../src/cli/explain/judge';
import { multusProblems } from '../../../src/cli/status/multus';
import { Annotation, Label, PROXY_NAME } from '../../../src/model/api/names';
import { Networks } from '../../../src/model/api/pod-network';

const slice = {
  metadata: { namespace: 'shop', name: 'web', labels: { [Label.ServiceName]: 'web' } },
  addressType: 'IPv4',
  ports: [{ name: '', port: 80 }],
  endpoints: [{ addresses: ['192.0.2.7'] }],
};
const facts = {
  pods: new Map(),
  services: [],
  policies: new Map(),
  policiesFrom: 'all',
  slices: new Map([['shop/web', [slice]]]),
  attachments: new Map([['shop/data', '']]),
  attachmentsFrom: 'all',
  networks: new Networks([], () => ({})),
};

function explainWithExternalIP(clusterIP) {
  const metadata = {
    namespace: 'shop',
    name: 'web',
    labels: { [Label.ProxyName]: PROXY_NAME },
    annotations: { [Annotation.ServiceNetwork]: 'data' },
  };
  const spec = {
    clusterIP,
    clusterIPs: [clusterIP],
    ipFamilies: ['IPv4'],
    ports: [{ port: 80 }],
    externalIPs: ['192.0.2.130'],
  };
  return explain({ service: { metadata, spec } }, facts);
}

test('a Service whose external IP has no gateway yet is broken from outside', () => {
  expect(explainWithExternalIP('10.96.0.5').failure).toMatchObject({
    step: 'Outside',
    reason: 'NoOutsideAddress',
  });
});

test('a headless one works, and is told that its external IP has no effect', () => {
  const { works, steps } = explainWithExternalIP('None');
  expect(works).toBe(true);
  expect(steps.flatMap(({ problems }) => problems)).toMatchObject([{ reason: 'UnsupportedField' }]);
});

test.each([
  ['50Mi', true],
  ['512M', true],
  ['5e7', true],
  ['512Mi', false],
  ['1e9', false],
  // As the API server writes 1.1Gi.
  ['1181116006400m', false],
])("thick Multus's memory limit of %s is too low: %s", (memoryLimit, isTooLow) => {
  const multus = { namespace: 'kube-system', name: 'multus', container: 'main', memoryLimit };
  const reasons = multusProblems(facts, [multus], new Set()).map(({ reason }) => reason);
  expect(reasons).toEqual(isTooLow ? ['MultusMemoryLimit'] : []);
});
