import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runPlugin } from '../../../src/cni/run';
import { appendPluginLog, MAX_LOG_BYTES } from '../../../src/state/plugin-log';

let stateDir;
beforeEach(() => void (stateDir = mkdtempSync(join(tmpdir(), 'byway-state-'))));
afterEach(() => rmSync(stateDir, { recursive: true }));

const VERSIONS = ['0.3.0', '0.3.1', '0.4.0', '1.0.0', '1.1.0'];
const POD = {
  CNI_CONTAINERID: 'abc',
  CNI_NETNS: '/run/netns/abc',
  CNI_IFNAME: 'eth0',
  CNI_PATH: '/opt/cni/bin',
};

async function call(verb, config: unknown = {}, env = {}) {
  const runtimeConfig = { 'io.kubernetes.cri.pod-annotations': {} };
  const base = { cniVersion: '1.1.0', name: 'cluster', type: 'byway', stateDir, runtimeConfig };
  const input = typeof config === 'string' ? config : JSON.stringify({ ...base, ...config });
  let output = '';
  const exit = await runPlugin({
    env: { ...POD, CNI_COMMAND: verb, ...env },
    read: () => input,
    print: (text) => (output += text),
    log: () => {},
  });
  return { exit, answer: output === '' ? undefined : JSON.parse(output) };
}

test.each(VERSIONS)('at %s each verb succeeds from the version that brought it', async (cniVersion) => {
  const prevResult = { cniVersion, ips: [{ address: 'FD00::2/64' }], unknown: [null] };
  expect(await call('ADD', { cniVersion, prevResult })).toEqual({ exit: 0, answer: prevResult });
  expect((await call('VERSION', { cniVersion })).answer).toEqual({ cniVersion, supportedVersions: VERSIONS });
  for (const [verb, since] of Object.entries({
    DEL: '0.3.0',
    CHECK: '0.4.0',
    GC: '1.1.0',
    STATUS: '1.1.0',
  })) {
    const expected =
      cniVersion >= since ? { exit: 0, answer: undefined } : { exit: 1, answer: { cniVersion, code: 1 } };
    expect(await call(verb, { cniVersion })).toMatchObject(expected);
  }
});

test.each([
  [{ cniVersion: '0.2.0' }, {}, 1, 'cniVersion is "0.2.0", and Byway speaks'],
  [{ cniVersion: undefined }, {}, 1, 'cniVersion is nothing'],
  [{}, { CNI_COMMAND: 'toString' }, 4, 'CNI_COMMAND "toString" is not a CNI verb'],
  [{}, { CNI_COMMAND: '' }, 4, 'CNI_COMMAND is not set'],
  [{}, { CNI_CONTAINERID: undefined }, 4, 'CNI_CONTAINERID is not set'],
  [{}, { CNI_CONTAINERID: '../../etc' }, 4, 'CNI_CONTAINERID "../../etc" must be'],
  [{}, { CNI_COMMAND: 'DEL', CNI_CONTAINERID: '..' }, 4, 'CNI_CONTAINERID ".." must be'],
  [{}, { CNI_IFNAME: '../x' }, 4, 'CNI_IFNAME "../x" must be'],
  [{}, { CNI_NETNS: '' }, 4, 'CNI_NETNS is not set'],
  [{}, { CNI_ARGS: 'A=1;B' }, 4, 'read CNI_ARGS: "B" is not KEY=value'],
  [{}, { CNI_COMMAND: 'GC', CNI_PATH: '' }, 4, 'CNI_PATH is not set'],
  ['', {}, 6, 'decode the config'],
  ['[]', {}, 6, 'not a JSON object'],
  ['{"a":'.repeat(1000), {}, 6, 'nested more than 64 deep'],
  [{ name: undefined }, {}, 7, '"name" is missing'],
  [{ network: 'data' }, {}, 7, `"network" must be an attachment's namespace/name`],
  [{ network: 'a/b', attach: true }, {}, 7, 'exclude each other'],
  [{ attach: 'false' }, {}, 7, '"attach" must be true or false'],
  [{ stateDir: 'state' }, {}, 7, '"stateDir" must be an absolute path'],
  [{ prevResult: [] }, {}, 7, '"prevResult" must be an object'],
  [{ delegateTimeoutSeconds: 0 }, {}, 7, '"delegateTimeoutSeconds" must be above 0'],
])('bad input %# gets its code and cause', async (config, env, code, cause) => {
  expect(await call('ADD', config, env)).toMatchObject({
    exit: 1,
    answer: { cniVersion: expect.any(String), code, msg: expect.stringContaining(cause) },
  });
});

test('DEL and VERSION need no config, and STATUS no valid one', async () => {
  expect(await call('DEL', '{', { CNI_NETNS: '' })).toEqual({ exit: 0 });
  expect((await call('VERSION', '')).answer).toEqual({ cniVersion: '1.1.0', supportedVersions: VERSIONS });
  expect(await call('STATUS', { attach: 3 })).toEqual({ exit: 0 });
});

test('a failure is logged with the call, and the log stays bounded', async () => {
  await call('ADD', { attach: 3 }, { CNI_ARGS: 'K8S_POD_NAME=web' });
  const entry = JSON.parse(readFileSync(join(stateDir, 'plugin.log'), 'utf8'));
  expect(entry).toMatchObject({
    level: 'error',
    code: 7,
    verb: 'ADD',
    containerId: 'abc',
    args: 'K8S_POD_NAME=web',
  });
  for (let count = 0; count < 400; count++) appendPluginLog(stateDir, { msg: 'x'.repeat(10_000) });
  expect(readdirSync(stateDir)).toEqual(['plugin.log', 'plugin.log.1']);
  for (const file of readdirSync(stateDir))
    expect(statSync(join(stateDir, file)).size).toBeLessThanOrEqual(MAX_LOG_BYTES);
});
