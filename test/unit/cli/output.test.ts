import { Writable } from 'node:stream';
import fc from 'fast-check';
import { check, error } from '../../../src/cli/check';
import { drawChecks } from '../../../src/cli/output/checks';
import { render, toned } from '../../../src/cli/output/line';
import { print } from '../../../src/cli/output/print';
import { drawTable } from '../../../src/cli/output/table';
import { drawTree } from '../../../src/cli/output/tree';
import { age, some } from '../../../src/cli/output/words';

async function printed(terminal, env, draw) {
  let text = '';
  const stdout = new Writable({ write: (chunk, _, done) => done(void (text += chunk)) });
  await print({ stdout: Object.assign(stdout, terminal), env }, {}, {}, draw);
  return text;
}

test.each([
  [{ isTTY: true }, {}, '\x1b[31mno\x1b[0m\n'],
  [{ isTTY: true }, { NO_COLOR: '1' }, 'no\n'],
  [{ isTTY: true }, { TERM: 'dumb' }, 'no\n'],
  [{}, {}, 'no\n'],
])('on %j with %j, red is %j', async (terminal, env, expected) => {
  expect(await printed(terminal, env, () => [[toned('bad', 'no')]])).toBe(expected);
});

test('sentences are wrapped on a terminal, and whole in a pipe', async () => {
  const cause = 'word '.repeat(40).trim();
  const draw = (_, { columns }) => drawChecks([check('Step', 'fails', error('Why', cause, cause))], columns);
  const lines = (await printed({ isTTY: true, columns: 60 }, { NO_COLOR: '1' }, draw)).split('\n');
  expect(lines.filter((line) => line.length > 60)).toEqual([]);
  expect(lines.join().match(/word/g)).toHaveLength(80);
  expect(await printed({}, {}, draw)).toContain(`Why: ${cause}.\n`);
});

test('no text can add a line or a control character to a drawing', () => {
  const anyText = fc.string({
    unit: fc.oneof(fc.constantFrom(...'\n\r\x1b\x9b\u202e '), fc.string({ unit: 'binary', maxLength: 1 })),
  });
  fc.assert(
    fc.property(anyText, (text) => {
      const tree = drawTree({ label: [text], children: [{ label: [toned('good', text)] }] });
      const table = drawTable([{ title: 'A', cell: (row) => row }], [text], false);
      expect(render([...tree, ...table], false)).toMatch(/^([^\p{Cc}\p{Cf}]*\n){4}$/u);
    }),
    { seed: 1 },
  );
});

test('ages and lists are short', () => {
  expect([-3, 119, 120, 7200, 172_800].map(age)).toEqual(['0s', '119s', '2m', '2h', '2d']);
  expect(['a', 'ab', 'abcd', 'abcde'].map((names) => some([...names]))).toEqual([
    'a',
    'a and b',
    'a, b, c and d',
    'a, b, c and 2 more',
  ]);
});
