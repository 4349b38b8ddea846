/** What keeps the source easy to find one's way in. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../../build/paths';

const filesIn = (directory, suffix) =>
  readdirSync(join(ROOT, directory), { recursive: true })
    .filter((file) => file.endsWith(suffix))
    .map((file) => join(directory, file));
const textOf = (file) => readFileSync(join(ROOT, file), 'utf8');
const seenMoreThan = (limit, items) =>
  [...new Set(items)].filter((item) => items.filter((other) => other === item).length > limit);

test('no folder of the source has over twenty files', () => {
  expect(seenMoreThan(20, filesIn('src', '.ts').map(dirname))).toEqual([]);
});

test('no two types share a name', () => {
  const names = filesIn('src', '.ts').flatMap(
    (file) => textOf(file).match(/(?<=^(export )?(interface|type|class) )\w+/gm) ?? [],
  );
  expect(names).toContain('Section');
  expect(seenMoreThan(1, names)).toEqual([]);
});

test('every file that the docs link to exists', () => {
  const paths = [...filesIn('docs', '.md'), 'README.md', 'CONTRIBUTING.md', 'CHANGELOG.md'].flatMap((page) =>
    (textOf(page).match(/(?<=\]\()(?!\w+:)[^)#]+/g) ?? []).map((link) => join(dirname(page), link)),
  );
  expect(paths).toContain('src/proxy/desired-state.ts');
  expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});
