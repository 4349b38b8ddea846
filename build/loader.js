// The executable's own script. All other code is in assets, each of which is evaluated when first needed.
// A module in an asset is required as ASSET#FILE.
const { getRawAsset } = require('node:sea');
const { Script } = require('node:vm');

const assets = new Map();
const modules = new Map();

function evaluate(asset) {
  // The command line is too large to be worth compiling whole.
  const cachedData = asset === 'cli.js' ? undefined : new Uint8Array(getRawAsset(`${asset}.cache`));
  const script = new Script(Buffer.from(getRawAsset(asset)).toString(), { filename: asset, cachedData });
  const module = { exports: {} };
  script.runInThisContext()(module, module.exports, load);
  return module.exports;
}

function load(name) {
  if (!modules.has(name)) {
    const [asset, file] = name.split('#');
    if (file !== undefined && !assets.has(asset)) assets.set(asset, evaluate(asset));
    modules.set(name, file === undefined ? require(name) : assets.get(asset)[file]());
  }
  return modules.get(name);
}

load('main.js#src/main.ts');
