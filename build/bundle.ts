import { build, type BuildOptions, type Metafile, type Plugin } from 'esbuild';
import { join, relative } from 'node:path';
import { type Chunks, ENTRY, splitChunks } from './chunks';
import { ROOT } from './paths';

export const CLI_ASSET = 'cli.js';
const CLI_ENTRY = 'src/cli/run.ts';

const common = {
  absWorkingDir: ROOT,
  bundle: true,
  platform: 'node',
  format: 'cjs',
  target: 'node20.18',
  // A script that loader.js evaluates has no native import().
  supported: { 'dynamic-import': false },
  // ws would look for its optional addons on disk, and a single executable warns of that.
  define: { 'process.env.WS_NO_BUFFER_UTIL': 'true', 'process.env.WS_NO_UTF_8_VALIDATE': 'true' },
  minifyWhitespace: true,
  logLevel: 'warning',
} satisfies BuildOptions;

/** Writes an asset in the form that loader.js evaluates: a CommonJS module's function, with one export a file. */
async function writeAsset(outfile: string, files: Iterable<string>, plugin: Plugin): Promise<void> {
  const exported = Array.from(files, (file) => `'${file}': () => require('./${file}')`);
  await build({
    ...common,
    stdin: { contents: `module.exports = { ${exported.join()} };`, resolveDir: ROOT },
    banner: { js: '(function (module, exports, require) {' },
    footer: { js: '})' },
    outfile,
    plugins: [plugin],
  });
}

const cliFromAsset: Plugin = {
  name: 'cli-from-asset',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/cli\/run$/ }, () => ({
      path: `${CLI_ASSET}#${CLI_ENTRY}`,
      external: true,
    }));
  },
};

function onlyChunk(chunk: string, { chunkOf }: Chunks, { inputs }: Metafile): Plugin {
  return {
    name: 'only-chunk',
    async setup(bundler) {
      await cliFromAsset.setup(bundler);
      bundler.onResolve({ filter: /./ }, ({ path, importer }) => {
        const file = inputs[relative(ROOT, importer)]?.imports.find(
          ({ original }) => original === path,
        )?.path;
        const owner = file && chunkOf.get(file);
        return owner && owner !== chunk ? { path: `${owner}#${file}`, external: true } : undefined;
      });
    },
  };
}

/** Writes the assets of the entry point and the plugin. */
export async function bundlePlugin(directory: string): Promise<Chunks> {
  const whole = { ...common, entryPoints: [ENTRY], plugins: [cliFromAsset], write: false };
  const { metafile } = await build({ ...whole, metafile: true });
  const chunks = splitChunks(metafile);
  for (const [chunk, files] of chunks.exports)
    await writeAsset(join(directory, chunk), files, onlyChunk(chunk, chunks, metafile));
  return chunks;
}

/**
 * Stands in for what client-node's KubeConfig imports only for methods that src/kube never calls, above
 * all the generated API. That saves a daemon 10 MiB of resident memory.
 */
const withoutUnusedClient: Plugin = {
  name: 'without-unused-client',
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch|js-yaml)$/ }, ({ path, importer }) =>
      importer.endsWith('@kubernetes/client-node/dist/config.js') ? { path, namespace: 'unused' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/**
 * Apart from the plugin, which saves each CNI call 24 ms and 6 MiB. It has a copy of its own of all that the
 * two share.
 */
export function bundleCli(directory: string): Promise<void> {
  return writeAsset(join(directory, CLI_ASSET), [CLI_ENTRY], withoutUnusedClient);
}
