import fc from 'fast-check';
import { quote } from '../../../src/model/problem';
import { MAX_NESTING, parseTypedJson, withFields } from '../../../src/model/typed-json';

test('valid JSON reads as JSON.parse reads it', () => {
  const tricky = fc.array(fc.string({ unit: fc.constantFrom(...'",]}[{\\ ') }));
  const property = fc.property(
    fc.oneof(fc.jsonValue({ maxDepth: 8 }), tricky),
    fc.nat(2),
    (value, indent) => {
      const text = JSON.stringify(value, null, indent);
      expect(parseTypedJson(text)).toEqual(JSON.parse(text));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('nesting is refused just past the limit', () => {
  const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
  expect(JSON.stringify(parseTypedJson(nested(MAX_NESTING)))).toBe(nested(MAX_NESTING));
  expect(() => parseTypedJson(nested(MAX_NESTING + 1))).toThrow('nested more than 64 deep');
});

test('a string of a million escapes is read, and refused if it never ends', () => {
  const text = `"${'\\"'.repeat(1_000_000)}`;
  expect(parseTypedJson(`${text}"`)).toHaveLength(1_000_000);
  expect(() => parseTypedJson(text)).toThrow('Unterminated string');
});

test('a key that is set loses its other spellings', () => {
  const config = { Name: 'a', PREVRESULT: {}, mtu: 1 };
  expect(withFields(config, { name: 'b', prevResult: undefined })).toStrictEqual({ name: 'b', mtu: 1 });
});

test('a quoted value shows what is invisible in it', () => {
  expect(quote('a\u00a0\u009b\u001b')).toBe('"a\\u00a0\\u009b\\u001b"');
});
