/** Divides the plugin's files among assets, since V8 reads the whole code cache of any script that it runs. */
import type { Metafile } from 'esbuild';
import { relative } from 'node:path';
import { ROOT } from './paths';

export const ENTRY = 'src/main.ts';

/** Each asset has what its root imports outright and no earlier asset has. */
const ROOTS = {
  'main.js': ENTRY,
  'add.js': 'src/cni/add-networks.ts',
  'ipv6.js': relative(ROOT, require.resolve('ipaddr.js')),
};
const LAST = 'rest.js';

export interface Layers {
  /** For each file. */
  readonly assetOf: ReadonlyMap<string, string>;
  /** For each asset, the files that are needed from outside it. */
  readonly entrances: ReadonlyMap<string, ReadonlySet<string>>;
}

export function divide({ inputs }: Metafile): Layers {
  const importsOf = (file: string): Metafile['inputs'][string]['imports'] =>
    inputs[file]?.imports.filter(({ external }) => !external) ?? [];
  const assetOf = new Map<string, string>();
  const claim = (file: string, asset: string): void => {
    if (assetOf.has(file)) return;
    assetOf.set(file, asset);
    for (const { path, kind } of importsOf(file)) if (kind === 'import-statement') claim(path, asset);
  };
  for (const [asset, root] of Object.entries(ROOTS)) claim(root, asset);
  for (const file of Object.keys(inputs)) claim(file, LAST);

  const crossed = [...assetOf].flatMap(([file, asset]) =>
    importsOf(file).flatMap(({ path }) => (assetOf.get(path) === asset ? [] : path)),
  );
  const entrances = new Map<string, Set<string>>();
  for (const file of [ENTRY, ...crossed]) {
    const asset = assetOf.get(file) ?? LAST;
    entrances.set(asset, (entrances.get(asset) ?? new Set<string>()).add(file));
  }
  return { assetOf, entrances };
}
