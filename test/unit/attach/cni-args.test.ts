import fc from 'fast-check';
import { formatCniArgs, parseCniArgs } from '../../../src/attach/cni-args';

test('keys come in any order and may repeat, and values may hold "="', () => {
  const key = fc.constantFrom('K8S_POD_NAME', 'K8S_POD_UID', 'IgnoreUnknown', '__proto__', 'X');
  const pairs = fc.array(fc.tuple(key, fc.stringMatching(/^[a-z0-9=,./-]*$/)));
  const property = fc.property(pairs, fc.constantFrom('', ';'), (list, end) => {
    const args = parseCniArgs(list.map(([name, value]) => `${name}=${value}`).join(';') + end);
    expect(args).toEqual(new Map(list));
    expect(parseCniArgs(formatCniArgs(args))).toEqual(args);
  });
  fc.assert(property, { seed: 1 });
});

test.each(['A=1;B', '=1'])('%j is refused', (text) => {
  expect(() => parseCniArgs(text)).toThrow('is not KEY=value');
});
