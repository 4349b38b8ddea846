import { Annotation, Label } from '../../../src/model/api/names';
import { readServiceIntent } from '../../../src/model/service/intent';

const read = (annotations = {}, spec = {}, labels = { [Label.ProxyName]: 'multus-proxy' }) =>
  readServiceIntent({
    metadata: {
      namespace: 'ns',
      labels,
      annotations: { [Annotation.ServiceNetwork]: 'net', ...annotations },
    },
    spec,
  });
const reasons = (intent) => intent.problems.map((problem) => problem.reason);

test.each([
  ['net', 'ns/net'],
  [' other/net\r\n', 'other/net'],
])('the network %j is %s', (text, attachment) => {
  expect(read({ [Annotation.ServiceNetwork]: text })).toEqual({
    served: true,
    attachment,
    backends: { from: 'slices' },
    problems: [],
  });
});

test.each([
  [undefined, undefined, []],
  ['cluster', undefined, []],
  [' dmz\n', 'dmz', []],
  ['namespace', 'namespace', []],
  ['Cluster', 'namespace', ['InvalidVisibility']],
  ['', 'namespace', ['InvalidVisibility']],
])('visibility %j is %s', (text, visibility, expected) => {
  const intent = read({ [Annotation.Visibility]: text });
  expect([intent.visibility, reasons(intent)]).toEqual([visibility, expected]);
});

test.each([
  [{ 'byway.dev/visiblity': 'namespace' }, {}, 'namespace'],
  [{ 'byway.dev/Visibility': 'dmz' }, {}, 'namespace'],
  [{ 'byway.io/visibility': 'namespace' }, {}, 'namespace'],
  [{}, { 'byway.dev/visibility': 'namespace' }, 'namespace'],
  [{ 'byway.dev/visiblity': ' cluster\n' }, {}, undefined],
  [{ 'byway.dev/visiblity': 'namespace', 'byway.dev/visibility': 'cluster' }, {}, undefined],
  [{ 'byway.dev/colour': 'namespace' }, {}, undefined],
])('with annotations %j and labels %j the visibility is %s', (annotations, labels, visibility) => {
  const intent = read(annotations, {}, { [Label.ProxyName]: 'multus-proxy', ...labels });
  expect(intent.visibility).toBe(visibility);
  expect(intent.problems.map(({ cause }) => cause.includes('own namespace'))).toEqual([
    visibility !== undefined,
  ]);
});

test.each([
  [{ app: 'web' }, undefined, 'spec', []],
  [{ app: 'web' }, 'app=db', 'spec', ['ConflictingSelectors']],
  [{}, 'app=db', 'annotation', []],
  [undefined, '', 'unreadable-annotation', ['InvalidSelector']],
])('spec.selector %j with the annotation %j takes backends from %s', (selector, text, from, expected) => {
  const intent = read({ [Annotation.Selector]: text }, { selector });
  expect([intent.backends.from, reasons(intent)]).toEqual([from, expected]);
});

test("an ExternalName or another proxy's Service isn't served", () => {
  expect(read({}, { type: 'ExternalName' })).toEqual({ served: false, problems: [] });
  expect(read({}, {}, { [Label.ProxyName]: 'other' })).toMatchObject({
    served: false,
    problems: [{ reason: 'MissingProxyLabel' }],
  });
});

test('a Service of type LoadBalancer without a class is still served at its ClusterIP', () => {
  const intent = read({}, { type: 'LoadBalancer' });
  expect([intent.served, reasons(intent)]).toEqual([true, ['MissingLoadBalancerClass']]);
});
