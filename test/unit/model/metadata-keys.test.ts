import { keyProblems } from '../../../src/model/api/metadata-keys';

const annotated = (kind, ...keys) =>
  keyProblems(kind, { annotations: Object.fromEntries(keys.map((key) => [key, 'x'])) });

test.each([
  ['Service', 'byway.dev/visiblity', 'byway.dev/visibility'],
  ['Service', 'byway.dev/visible', 'byway.dev/visibility'],
  ['Service', 'Byway.dev/Selector', 'byway.dev/selector'],
  ['Service', 'byway.dev/claim-name', 'byway.dev/claim'],
  ['Service', 'biway.dev/visibility', 'byway.dev/visibility'],
  ['Service', 'byway.io/selectr', 'byway.dev/selector'],
  ['Service', 'byway/claim', 'byway.dev/claim'],
  ['Service', 'service.byway.dev/visibility', 'byway.dev/visibility'],
  ['Service', 'byway.dev.visibility', 'byway.dev/visibility'],
  ['Service', 'byway.dev/service-network', 'k8s.v1.cni.cncf.io/service-network'],
  ['Service', 'k8s.v1.cni.cncf.io/service-networks', 'k8s.v1.cni.cncf.io/service-network'],
  ['Pod', 'k8s.v1.cni.cncf.io/network', 'k8s.v1.cni.cncf.io/networks'],
  ['NetworkAttachmentDefinition', 'byway.dev/allowedNamespaces', 'byway.dev/allowed-namespaces'],
  ['Service', 'byway.dev/colour', undefined],
  ['Service', 'byway.dev/class', undefined],
])('on a %s, %s is taken for %s', (kind, key, meant) => {
  const [{ reason, cause }, ...others] = annotated(kind, key);
  expect([reason, /did you mean (.*)\?/.exec(cause)?.[1], others]).toEqual(['UnknownAnnotation', meant, []]);
});

test.each([
  ['Service', 'byway.dev/portals'],
  ['Service', 'example.com/visibility'],
  ['Service', 'networking.knative.dev/visibility'],
  ['Service', 'visibility'],
  ['Service', 'byway.example.com/owner'],
  ['Service', 'k8s.v1.cni.cncf.io/networks'],
  ['Pod', 'byway.dev/pod-status'],
  ['Pod', 'byway.dev/revision'],
  ['Pod', 'k8s.v1.cni.cncf.io/network-status'],
  ['Pod', 'k8s.v1.cni.cncf.io/networks-status'],
])('on a %s, %s is no problem', (kind, key) => {
  expect(annotated(kind, key)).toEqual([]);
});

test('a key in the wrong field or on the wrong object is told where it belongs', () => {
  expect(annotated('Service', 'service.kubernetes.io/service-proxy-name')).toMatchObject([
    { cure: 'Replace it with the label service.kubernetes.io/service-proxy-name' },
  ]);
  expect(keyProblems('Pod', { labels: { 'byway.dev/dmz': 'true' } })).toMatchObject([
    { reason: 'UnknownLabel', cure: 'Replace it with the label byway.dev/dmz on the Namespace' },
  ]);
});

test('one object has at most eight', () => {
  expect(annotated('Pod', ...Array.from({ length: 5000 }, (_, index) => `byway.dev/k${index}`))).toHaveLength(
    8,
  );
});
