import fc from 'fast-check';
import { fromLabelSelector, matches, parseSelector } from '../../../src/model/selector';

const seeded = { seed: 1, numRuns: 500 };

test.each([
  ['app=web', true],
  ['app==web,tier in (a,b)', true],
  ['app!=web', false],
  ['absent!=web', true],
  ['tier notin (a)', false],
  ['absent notin (a)', true],
  ['app,!absent', true],
  ['empty=', true],
  ['absent=', false],
  ['example.com/role=db', true],
  ['constructor', false],
  ['in in (in)', false],
  ['\ufeff app = web ,\r\n\ttier in(b , a),\n', true],
])('%j selects: %s', (text, expected) => {
  const labels = { app: 'web', tier: 'a', empty: '', 'example.com/role': 'db' };
  expect(matches(parseSelector(text).selector, labels)).toBe(expected);
});

test.each([
  [' \n', 'it is empty'],
  ['app: web', '"app: web" is none of'],
  ['{"app":"web"}', 'not a valid label key'],
  ['app=web tier=a', '"web tier=a" is not a valid label value'],
  ['app=web\ntier=a', 'not a valid label value'],
  ['app="web"', 'not a valid label value'],
  ['a=b,,c=d', '"" is none of'],
  ['tier in (a,b', 'is none of'],
  ['Example.com/a=b', 'not a valid label key'],
  [`a=${'b'.repeat(64)}`, 'not a valid label value'],
  ['a=\u001b[31m', '\\u001b'],
  ['a,'.repeat(10_000), 'longer than'],
])('%.30j is refused', (text, problem) => {
  expect(parseSelector(text)).toEqual({ kind: 'invalid', problem: expect.stringContaining(problem) });
});

test('any selector, however spaced, reads back as its structured form', () => {
  const name = fc.stringMatching(/^[a-zA-Z0-9]([-_.a-z0-9]{0,8}[a-z0-9])?$/);
  const key = fc.oneof(
    name,
    name.map((each) => `example.com/${each}`),
  );
  const requirement = fc.oneof(
    fc.record({
      key,
      operator: fc.constantFrom('In', 'NotIn'),
      values: fc.array(name, { minLength: 1, maxLength: 3 }),
    }),
    fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
  );
  const tokens = ({ key, operator, values }) => {
    if (!values) return operator === 'Exists' ? [key] : ['!', key];
    if (values.length === 1) return [key, operator === 'In' ? '=' : '!=', values[0]];
    return [key, ` ${operator.toLowerCase()}`, '(', ...values.flatMap((value) => [',', value]).slice(1), ')'];
  };
  const space = fc.constantFrom('', ' ', '\n  ', '\r\n', '\t');
  fc.assert(
    fc.property(fc.array(requirement, { minLength: 1 }), space, (matchExpressions, gap) => {
      const text = matchExpressions.map((each) => gap + tokens(each).join(gap) + gap).join(',');
      expect(parseSelector(text)).toEqual({
        kind: 'parsed',
        selector: fromLabelSelector({ matchExpressions }),
      });
    }),
    seeded,
  );
});

test('any text gives requirements or a printable problem, and never selects everything', () => {
  const piece = fc.oneof(
    fc.constantFrom('a', ' in ', '(', ')', ',', '=', '!', '/', '\n'),
    fc.string({ unit: 'binary', maxLength: 2 }),
  );
  fc.assert(
    fc.property(fc.string({ unit: piece }), (text) => {
      const parsed = parseSelector(text);
      if (parsed.kind === 'parsed') expect(parsed.selector).not.toEqual([]);
      else expect(parsed.problem).toMatch(/^[ -~]+$/);
    }),
    seeded,
  );
});
