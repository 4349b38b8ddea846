/** Splits the plugin into chunks that load on demand, since V8 reads the whole code cache of any script that it runs. */
import type { Metafile } from 'esbuild';

export const ENTRY = 'src/main.ts';

/** Each chunk has its root's static imports, less those of an earlier chunk. */
const ROOTS = {
  // All that an ADD which asks for nothing needs. As a chunk, it saves that call 5 ms and 2 MiB.
  'main.js': ENTRY,
  // What an ADD needs while the agent runs. As a chunk, it saves that call 3 ms and 1 MiB.
  'add.js': 'src/cni/add-networks.ts',
  // What the IPAM plugin needs besides, so that it doesn't read the rest.
  'ipam.js': 'src/cni/ipam/run.ts',
};
const REST = 'rest.js';

export interface Chunks {
  /** For each file. */
  readonly chunkOf: ReadonlyMap<string, string>;
  /** For each chunk, the files that are imported from outside it. */
  readonly exports: ReadonlyMap<string, ReadonlySet<string>>;
}

export function splitChunks({ inputs }: Metafile): Chunks {
  const importsOf = (file: string): Metafile['inputs'][string]['imports'] =>
    inputs[file]?.imports.filter(({ external }) => !external) ?? [];
  const chunkOf = new Map<string, string>();
  const assign = (file: string, chunk: string): void => {
    if (chunkOf.has(file)) return;
    chunkOf.set(file, chunk);
    for (const { path, kind } of importsOf(file)) if (kind === 'import-statement') assign(path, chunk);
  };
  for (const [chunk, root] of Object.entries(ROOTS)) assign(root, chunk);
  for (const file of Object.keys(inputs)) assign(file, REST);

  const exported = [...chunkOf].flatMap(([file, chunk]) =>
    importsOf(file).flatMap(({ path }) => (chunkOf.get(path) === chunk ? [] : path)),
  );
  const exports = new Map<string, Set<string>>();
  for (const file of [ENTRY, ...exported]) {
    const chunk = chunkOf.get(file) ?? REST;
    exports.set(chunk, (exports.get(chunk) ?? new Set<string>()).add(file));
  }
  return { chunkOf, exports };
}
