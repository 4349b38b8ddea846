/** Bundles that are kept as assets of the executable, and evaluated from there. */
import { execFileSync } from 'node:child_process';

/** Around a bundle, so that it is one script whose value is a CommonJS module's function. */
export const MODULE_WRAPPER = {
  banner: { js: '(function (module, exports, require) {' },
  footer: { js: '})' },
};

export function cacheName(asset: string): string {
  return `${asset}.cache`;
}

/** The source of an expression that evaluates the asset and gives its exports. */
export function evaluateAsset(asset: string, { cached }: { cached: boolean }): string {
  const raw = (name: string): string => `Buffer.from(require('node:sea').getRawAsset('${name}'))`;
  return `(() => {
    const options = { filename: '${asset}', cachedData: ${cached ? raw(cacheName(asset)) : 'undefined'} };
    const loaded = { exports: {} };
    new (require('node:vm').Script)(${raw(asset)}.toString(), options).runInThisContext()(loaded, loaded.exports, require);
    return loaded.exports;
  })()`;
}

/**
 * Compiles every function of the script ahead of time. The executable's own code cache covers only the top
 * level, and V8 would compile the rest on each call of the plugin. A cache that V8 rejects is just ignored.
 */
export function writeCodeCache(script: string): void {
  const program = `
    const [, script, output] = process.argv;
    v8.setFlagsFromString('--no-lazy');
    const compiled = new vm.Script(fs.readFileSync(script, 'utf8'));
    v8.setFlagsFromString('--lazy'); // The cache records the flags, and must match those of a plain start.
    fs.writeFileSync(output, compiled.createCachedData());`;
  execFileSync(process.execPath, ['-e', program, script, cacheName(script)], { env: {} });
}
