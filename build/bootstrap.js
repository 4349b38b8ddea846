// Runs a TypeScript file, after installing the npm packages if need be: node build/bootstrap.js FILE [ARGS]
// Plain JavaScript without dependencies, since a fresh clone has none.
const { spawnSync } = require('node:child_process');
const { existsSync, readFileSync } = require('node:fs');
const { join, resolve } = require('node:path');
const { isSupportedNode } = require('./setup/node-versions');

const root = join(__dirname, '..');

function fail(message) {
  console.error(message);
  process.exit(1);
}

function read(file) {
  return JSON.parse(readFileSync(join(root, file), 'utf8'));
}

function packagesAreCurrent() {
  // A package that npm unpacked has no lockfile, and is npm's to look after.
  if (!existsSync(join(root, 'package-lock.json'))) return true;
  const locked = read('package-lock.json').packages;
  return Object.keys(locked[''].devDependencies).every((name) => {
    const manifest = `node_modules/${name}/package.json`;
    return (
      existsSync(join(root, manifest)) && read(manifest).version === locked[`node_modules/${name}`].version
    );
  });
}

if (!isSupportedNode(process.version))
  fail(`Byway needs Node 20.18 or a later 20, or else 22.9 or later, not ${process.version}.`);

if (!packagesAreCurrent()) {
  console.error('Installing npm packages');
  const args = ['ci', '--global=false', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  if (spawnSync('npm', args, { cwd: root, stdio: 'inherit' }).status !== 0) fail('`npm ci` failed.');
}

process.argv.splice(1, 1);
if (process.argv.length > 1) {
  require('tsx/cjs');
  require(resolve(process.argv[1]));
}
