import { build, type BuildOptions, type Plugin } from 'esbuild';
import { join } from 'node:path';
import { evaluateAsset, MODULE_WRAPPER } from './asset-script';
import { ROOT } from './paths';

export const MAIN_ASSET = 'main.js';
export const CLI_ASSET = 'cli.js';

const common = {
  absWorkingDir: ROOT,
  bundle: true,
  platform: 'node',
  format: 'cjs',
  target: 'node20.12',
  // A single executable's code cache can't serve a native import().
  supported: { 'dynamic-import': false },
  minifyWhitespace: true,
  ...MODULE_WRAPPER,
  metafile: true,
  logLevel: 'warning',
} satisfies BuildOptions;

/** Stands in for the command line in the main bundle, and evaluates the real one from its asset. */
const cliFromAsset: Plugin = {
  name: 'cli-from-asset',
  setup(bundler) {
    bundler.onLoad({ filter: /src\/cli\/run\.ts$/ }, () => ({
      loader: 'js',
      contents: `export const { runCli } = ${evaluateAsset(CLI_ASSET, { cached: false })};`,
    }));
  },
};

/** Writes the entry point with the plugin, and returns the files that went into it. */
export async function bundleMain(directory: string): Promise<string[]> {
  const outfile = join(directory, MAIN_ASSET);
  const result = await build({ ...common, entryPoints: ['src/main.ts'], outfile, plugins: [cliFromAsset] });
  return Object.keys(result.metafile.inputs);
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

export async function bundleCli(directory: string): Promise<void> {
  const outfile = join(directory, CLI_ASSET);
  await build({ ...common, entryPoints: ['src/cli/run.ts'], outfile, plugins: [withoutUnusedClient] });
}
