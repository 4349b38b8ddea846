import { build, type BuildOptions, type Metafile, type Plugin } from 'esbuild';
import { join, relative } from 'node:path';
import { divide, ENTRY, type Layers } from './layers';
import { ROOT } from './paths';

export const CLI_ASSET = 'cli.js';
const CLI_ENTRY = 'src/cli/run.ts';

const common = {
  absWorkingDir: ROOT,
  bundle: true,
  platform: 'node',
  format: 'cjs',
  target: 'node20.12',
  // A single executable's code cache can't serve a native import().
  supported: { 'dynamic-import': false },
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

function onlyLayer(asset: string, { assetOf }: Layers, { inputs }: Metafile): Plugin {
  return {
    name: 'only-layer',
    async setup(bundler) {
      await cliFromAsset.setup(bundler);
      bundler.onResolve({ filter: /./ }, ({ path, importer }) => {
        const file = inputs[relative(ROOT, importer)]?.imports.find(
          ({ original }) => original === path,
        )?.path;
        const home = file && assetOf.get(file);
        return home && home !== asset ? { path: `${home}#${file}`, external: true } : undefined;
      });
    },
  };
}

/** Writes the assets of the entry point and the plugin. */
export async function bundlePlugin(directory: string): Promise<Layers> {
  const whole = { ...common, entryPoints: [ENTRY], plugins: [cliFromAsset], write: false };
  const { metafile } = await build({ ...whole, metafile: true });
  const layers = divide(metafile);
  for (const [asset, files] of layers.entrances)
    await writeAsset(join(directory, asset), files, onlyLayer(asset, layers, metafile));
  return layers;
}

/**
 * Stands in for what client-node's KubeConfig imports only for methods that src/kube never calls. The
 * generated API alone is 15 MB of code, and would take a daemon past 110 MB resident.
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

/** It has a copy of its own of all that it shares with the plugin. */
export function bundleCli(directory: string): Promise<void> {
  return writeAsset(join(directory, CLI_ASSET), [CLI_ENTRY], withoutUnusedClient);
}
