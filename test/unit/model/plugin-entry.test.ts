import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../../build/paths';
import { globalNamespacesIn, missingParentsIn, warningsIn } from '../../../src/model/api/agent-lease';
import { isolationOf, unknownKeysIn } from '../../../src/model/npwg/plugin-entry';
import { withFields } from '../../../src/model/typed-json';

test.each([
  ['namespaceIsolaton', 'namespaceIsolation'],
  ['namespace_isolation', 'namespaceIsolation'],
  ['isolation', 'namespaceIsolation'],
  ['globalNamespace', 'globalNamespaces'],
  ['state-dir', 'stateDir'],
  ['stateDir ', 'stateDir'],
  ['atach', 'attach'],
  ['networks', 'network'],
  ['delegateTimeout', 'delegateTimeoutSeconds'],
  ['capabilites', 'capabilities'],
])('%j is taken for %s', (key, meant) => {
  const cause = expect.stringContaining(`"${key}", which is ignored (did you mean "${meant}"?)`);
  expect(unknownKeysIn({ type: 'byway', [key]: true })).toMatchObject([{ cause }]);
});

test('a key like no other is named with the choices, and a misspelt capability with the right one', () => {
  const capabilities = { 'io.kubernetes.cri.pod-annotation': true, portMappings: true };
  expect(unknownKeysIn({ 'log\x1bLevel': 1, capabilities })).toMatchObject([
    {
      cause: expect.stringMatching(/"log\\u001bLevel", which is ignored$/),
      cure: expect.stringContaining('confDir'),
    },
    { cause: expect.stringContaining('did you mean "io.kubernetes.cri.pod-annotations"') },
  ]);
});

test('letter case is no problem, nor is anything that containerd and Multus pass', () => {
  const captures = join(ROOT, 'test/fixtures/captures');
  const inputs = readdirSync(captures, { recursive: true })
    .filter((name) => /(add|del).*\.json$/.test(name))
    .map((name) => JSON.parse(readFileSync(join(captures, name), 'utf8')))
    // A key of the plugin that made the captures.
    .map((input) => withFields(input, { label: undefined }));
  expect(inputs.length).toBeGreaterThan(10);
  const entries = [...inputs, { statedir: '/x', 'cni.dev/valid-attachments': [] }];
  expect(entries.flatMap((entry) => unknownKeysIn(entry))).toEqual([]);
});

test('isolation is on unless it is turned off', () => {
  expect(isolationOf({})).toEqual(['default']);
  expect(isolationOf({ globalNamespaces: 'a,\n b,' })).toEqual(['a', 'b']);
  expect(isolationOf({ globalNamespaces: [] })).toEqual([]);
  expect(isolationOf({ namespaceisolation: false })).toBeUndefined();
});

test("a Lease's lists are absent unless they are lists, and hold printable text only", () => {
  const read = (text) => {
    const keys = ['warnings', 'missing-parents', 'isolation'];
    const annotations = Object.fromEntries(keys.map((key) => [`byway.dev/${key}`, text]));
    return [warningsIn(annotations), missingParentsIn(annotations), globalNamespacesIn(annotations)];
  };
  for (const text of [undefined, '{', '{}']) expect(read(text)).toEqual([[], undefined, undefined]);
  expect(read('["a\\u001bb", 1]')).toEqual([['a b'], ['a b'], ['a b']]);
});
