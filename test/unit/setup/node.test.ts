import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ROOT } from '../../../build/paths';
import { embeddableNode } from '../../../build/setup/node';
import { describeError } from '../../../src/model/errors';

const VERSION = 'v24.1.0';
const RELEASE = `node-${VERSION}-linux-${process.arch}`;
const ARCHIVE = `/${VERSION}/${RELEASE}.tar.gz`;
const CHECKSUMS = `/${VERSION}/SHASUMS256.txt`;
const LAUNCHER = { node_shared: true };
const OWN_RELEASE = { node_shared: false, node_shared_openssl: false, single_executable_application: true };

let scratch, sources, server, served, requests;

function writeProgram(path, body) {
  const file = join(scratch, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return file;
}

/** A program that describes itself as a Node that was built with these settings does. */
const writeNode = (path, settings, version = VERSION) =>
  writeProgram(path, `printf '["%s", "${version}", %s]' "$0" '${JSON.stringify(settings)}'`);

function publish() {
  served[ARCHIVE] = execFileSync('tar', ['-cz', '-C', scratch, RELEASE]);
  const checksum = createHash('sha256').update(served[ARCHIVE]).digest('hex');
  served[CHECKSUMS] = `${'0'.repeat(64)}  ${RELEASE}.tar.xz\n${checksum}  ${RELEASE}.tar.gz\n`;
}

const cached = () => readdirSync(join(sources.cache, RELEASE));
const failure = () => embeddableNode(sources).then(() => 'no failure', describeError);

beforeEach(async () => {
  jest.spyOn(console, 'error').mockImplementation(() => {});
  scratch = mkdtempSync(join(tmpdir(), 'byway-setup-'));
  [served, requests] = [{}, []];
  writeNode(`${RELEASE}/bin/node`, OWN_RELEASE);
  publish();
  server = createServer(({ url }, response) => {
    requests.push(url);
    response.writeHead(url in served ? 200 : 404).end(served[url]);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  sources = {
    running: { file: writeNode('usr/node', LAUNCHER), version: VERSION },
    path: ['usr', 'first', 'second', 'third'].map((name) => join(scratch, name)).join(':'),
    downloads: `http://127.0.0.1:${server.address().port}/`,
    cache: join(scratch, 'cache'),
  };
});

afterEach(() => {
  server.close();
  rmSync(scratch, { recursive: true });
  jest.restoreAllMocks();
});

test('takes the running Node if it stands alone', async () => {
  writeNode('first/node', OWN_RELEASE);
  sources.running.file = writeNode('own/node', OWN_RELEASE);
  expect([await embeddableNode(sources), requests]).toEqual([sources.running, []]);
});

test('takes another from PATH, passing over a broken and an old one, and sees through a shim', async () => {
  writeProgram('first/node', 'exit 127');
  writeNode('second/node', OWN_RELEASE, 'v20.17.0');
  const file = writeNode('versions/node', OWN_RELEASE, 'v22.9.0');
  writeProgram('third/node', `exec ${file} "$@"`);
  expect([await embeddableNode(sources), requests]).toEqual([{ file, version: 'v22.9.0' }, []]);
});

test.each([
  ['is a launcher for libnode.so', LAUNCHER],
  ["needs the system's OpenSSL", { ...OWN_RELEASE, node_shared_openssl: true }],
  ["needs the system's ICU", { ...OWN_RELEASE, icu_gyp_path: 'tools/icu/icu-system.gyp' }],
  ["can't make single executables", { ...OWN_RELEASE, single_executable_application: false }],
])("downloads Node's own release, once, if the running one %s", async (_name, settings) => {
  writeNode('usr/node', settings);
  const node = { file: join(sources.cache, RELEASE, 'node'), version: VERSION };
  expect([await embeddableNode(sources), await embeddableNode(sources)]).toEqual([node, node]);
  expect([requests, cached()]).toEqual([[CHECKSUMS, ARCHIVE], ['node']]);
});

test('two builds may download at once, and a damaged copy is replaced', async () => {
  const [{ file }, second] = await Promise.all([embeddableNode(sources), embeddableNode(sources)]);
  expect(second.file).toBe(file);
  writeFileSync(file, '');
  await embeddableNode(sources);
  expect(readFileSync(file, 'utf8')).toContain(VERSION);
});

test.each([
  ['fails its checksum', () => (served[ARCHIVE] = 'altered'), /tar\.gz does not match its checksum$/],
  ['has no checksum', () => (served[CHECKSUMS] = '<html>'), /SHASUMS256\.txt has no checksum for node-/],
  ['is missing', () => delete served[ARCHIVE], /BYWAY_NODE_MIRROR.* on PATH.*tar\.gz` ended with 22$/],
])('keeps nothing of a release that %s', async (_name, damage, message) => {
  damage();
  expect(await failure()).toMatch(message);
  expect(cached()).toEqual([]);
});

test("says so if the release doesn't start on this machine", async () => {
  writeProgram(`${RELEASE}/bin/node`, 'echo GLIBC_2.28 not found >&2; exit 1');
  publish();
  expect(await failure()).toContain('GLIBC_2.28 not found');
});

test.each([
  ['v18.19.0', 1],
  ['v20.17.0', 1],
  ['v20.18.0', 0],
  ['v21.7.3', 1],
  ['v22.8.0', 1],
  ['v22.9.0', 0],
  ['v24.0.0', 0],
])('under Node %s the scripts end with %d', (version, status) => {
  const input = `Object.defineProperty(process, 'version', { value: '${version}' }); require('./build/bootstrap.js')`;
  expect(spawnSync(process.execPath, [], { input, cwd: ROOT, encoding: 'utf8' })).toMatchObject({
    status,
    stderr: status ? expect.stringContaining(`not ${version}.`) : '',
  });
});
