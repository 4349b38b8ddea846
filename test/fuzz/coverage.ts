import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { createInstrumenter } from 'istanbul-lib-instrument';
import { DIST, ROOT } from '../../build/paths';
import type { FuzzTarget } from './target';

const COUNTERS = '__coverage__';
type Counters = Record<string, { s: Record<number, number>; b: Record<number, number[]> }>;

/** The targets, over a copy of src/ that counts each statement and branch. */
export async function loadCountingTargets(): Promise<Record<string, FuzzTarget>> {
  const instrumenter = createInstrumenter({ esModules: true, parserPlugins: ['typescript'] });
  const outfile = join(DIST, 'fuzz/targets.js');
  await build({
    entryPoints: [join(__dirname, 'targets.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    packages: 'external',
    define: { __dirname: JSON.stringify(__dirname) },
    plugins: [
      {
        name: 'count',
        setup: (bundler) =>
          bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
            path.startsWith(join(ROOT, 'src'))
              ? { loader: 'ts', contents: instrumenter.instrumentSync(readFileSync(path, 'utf8'), path) }
              : undefined,
          ),
      },
    ],
  });
  return createRequire(__filename)(outfile).TARGETS;
}

/** Remembers which code has run, and for each place how often, by powers of two. */
export class Coverage {
  readonly #seen: number[] = [];
  readonly #rows = Object.values(Reflect.get(globalThis, COUNTERS) as Counters).flatMap(({ s, b }) => [
    Object.assign(s, { length: Object.keys(s).length }),
    ...Object.values(b),
  ]);

  constructor() {
    this.grew();
    this.#seen.fill(0);
  }

  /** Statements and branches reached. */
  get places(): number {
    return this.#seen.filter(Boolean).length;
  }

  /** Whether anything new happened since the last call. */
  grew(): boolean {
    let [grew, place] = [false, 0];
    for (const row of this.#rows) {
      for (let index = 0; index < row.length; index++, place++) {
        if (row[index] === 0) continue;
        const magnitude = 1 << Math.min(31 - Math.clz32(row[index]!), 6);
        grew ||= (this.#seen[place]! & magnitude) === 0;
        this.#seen[place]! |= magnitude;
        row[index] = 0;
      }
    }
    return grew;
  }
}
