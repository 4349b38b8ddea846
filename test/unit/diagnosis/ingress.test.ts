import { parseIngressTarget } from '../../../src/cli/cluster/names';
import { certificateProblems } from '../../../src/cli/explain/ingress/certificates';
import { trimIngress, trimIngressClass } from '../../../src/diagnosis/ingress/objects';
import { derivedName, ingressClassOf, placeIngress } from '../../../src/diagnosis/ingress/placement';
import { routeIngresses } from '../../../src/diagnosis/ingress/routes';
import { isDnsLabel } from '../../../src/model/net/dns-name';
import { backend, ingress, ingressClass, tlsSecret } from '../../lab/ingress';

const read = (name, routes, options = {}) => trimIngress(ingress(name, 'vlan', routes, options));
/** The Services of all routes, from the first that Traefik would try. */
const inOrder = (...ingresses) =>
  routeIngresses(ingresses)
    .flatMap(({ routes }) => routes)
    .sort((a, b) => b.priority - a.priority)
    .map((route) => route.backend.service.name);

test('routes go by host, then by length, then by type, and default backends come last', () => {
  const ranked = [
    'a.example /long/er Prefix',
    'a.example /long/ Exact',
    'a.example /long Exact',
    'a.example /long/ Prefix',
    'a.example / Exact',
    'a.example / Prefix',
    `*.example /${'x'.repeat(5000)} Exact`,
    '*.example / Prefix',
    '- /anything Exact',
    '- / Prefix',
  ].map((route, index) => `${route} s${index}`);
  const fallback = read('fallback', [], { defaultBackend: backend('alone') });
  const paths = read('paths', ranked.toReversed(), { defaultBackend: backend('own') });
  expect(inOrder(paths, fallback)).toEqual([
    ...ranked.map((_, index) => `s${index}`),
    'own',
    'own',
    'alone',
    'own',
  ]);
});

test('a path goes to the older Ingress, with or without its last slash, unless they have no entry point in common', () => {
  const [older, younger] = [
    read('older', ['a.example /x Prefix one']),
    read('younger', ['a.example /x/ ImplementationSpecific two']),
  ];
  expect(inOrder(older, younger)).toEqual(['one']);
  expect(routeIngresses([older, younger]).map(({ problems }) => problems.length)).toEqual([0, 1]);
  const on = (each, names) => ({
    ...each,
    traefikAnnotations: { 'traefik.ingress.kubernetes.io/router.entrypoints': names },
  });
  expect(inOrder(older, on(younger, 'websecure'))).toEqual(['one']);
  expect(inOrder(on(older, 'web'), on(younger, 'websecure'))).toHaveLength(2);
});

test('the class comes from the field, the annotation or the only default', () => {
  const ours = trimIngressClass(ingressClass('vlan'));
  const theirs = { name: 'nginx', isOurs: false, isDefault: true };
  const classOf = (annotations, ...classes) =>
    ingressClassOf(trimIngress({ metadata: { annotations }, spec: {} }), classes)?.name;
  expect(classOf({ 'kubernetes.io/ingress.class': 'vlan' }, ours, theirs)).toBe('vlan');
  expect(classOf({}, ours)).toBeUndefined();
  expect(classOf({}, { ...ours, isDefault: true })).toBe('vlan');
  expect(classOf({}, { ...ours, isDefault: true }, theirs)).toBeUndefined();
});

test("a claim with its class's name has other proxies than the class's own", () => {
  const groupOf = (options) =>
    placeIngress(read('a', [], options), trimIngressClass(ingressClass('vlan')), () => 'vlan').group.name;
  expect(groupOf({ claim: 'vlan' })).not.toBe(groupOf({}));
});

test.each(['a', 'a.b.c', `${'a'.repeat(29)}.b`, 'x'.repeat(253)])(
  'a name derived from %s can name a Service',
  (stem) => expect(isDnsLabel(derivedName(`byway-${stem}`, stem))).toBe(true),
);

test.each([
  [['ingress/shop'], { name: 'shop' }],
  [['Ing', ' shop.example '], { name: 'shop.example' }],
  [['ingress.networking.k8s.io/shop'], { name: 'shop' }],
  [['ingresses/team/shop'], { namespace: 'team', name: 'shop' }],
  [['ingress/web:80'], undefined],
  [['ingress'], undefined],
])('explain reads %j', (words, target) => expect(parseIngressTarget(...words)).toEqual(target));

test('a certificate must have its key, cover the hosts, and not have expired', async () => {
  const [one, other] = await Promise.all(
    [1, 2].map(async () => (await tlsSecret('s', 'a', ['a.example', '*.b.example'])).stringData),
  );
  const causeOf = (texts, hosts = [], nowMs = Date.now()) => {
    const data = Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, btoa(text)]));
    return certificateProblems('s', { data }, hosts, nowMs)[0]?.cause;
  };
  expect(causeOf(one, ['a.example', '*.b.example', 'c.b.example'])).toBeUndefined();
  expect(causeOf(one, ['a.example', 'b.example'])).toMatch(/isn't for b.example$/);
  expect(causeOf(one, [], Date.now() + 2 * 86_400_000)).toContain('expired');
  for (const broken of [{}, { ...one, 'tls.key': other['tls.key'] }])
    expect(causeOf(broken)).toContain('no certificate with its key');
});
