/** Who goes through a proxy. Nothing can be reached from the site, so each program's error tells what it tried. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { chooseProxy } from '../../../src/kube/transport/choose-proxy';
import { Daemon } from '../../lab/daemon';
import { Site } from '../../lab/site';
import { prepareCniHost } from '../../support/cni-node';

const PROXY = 'http://127.0.0.1:1';
const OTHER_PROXY = 'http://127.0.0.1:2';
const NAMED = 'https://api.corp.invalid:6443';
const IPV4 = 'https://192.0.2.10:6443';
const IPV6 = 'https://[2001:db8::10]:6443';

let site;
beforeAll(async () => void (site = await prepareCniHost(await Site.start())));
afterAll(() => site?.remove());

function kubeconfigFor(server, proxyUrl?) {
  const file = join(site.directory, 'kubeconfig');
  const config = {
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    clusters: [{ name: 'test', cluster: { server, 'proxy-url': proxyUrl } }],
    users: [{ name: 'test', user: { token: 'token' } }],
  };
  writeFileSync(file, JSON.stringify(config));
  return file;
}

const except = (NO_PROXY) => ({ HTTPS_PROXY: PROXY, NO_PROXY });

test.each(
  [
    [NAMED, {}, 'direct'],
    [NAMED, { HTTPS_PROXY: PROXY }, PROXY],
    [NAMED, { https_proxy: PROXY }, PROXY],
    [NAMED, { HTTPS_PROXY: '127.0.0.1:1' }, PROXY],
    [NAMED, { HTTPS_PROXY: `${PROXY}/` }, PROXY],
    [NAMED, { HTTPS_PROXY: PROXY, https_proxy: OTHER_PROXY }, PROXY],
    [NAMED, { HTTPS_PROXY: '', https_proxy: OTHER_PROXY }, OTHER_PROXY],
    [NAMED, { HTTP_PROXY: PROXY, ALL_PROXY: PROXY }, 'direct'],
    ['http://api.corp.invalid', { HTTP_PROXY: PROXY, HTTPS_PROXY: OTHER_PROXY }, PROXY],
    ['http://api.corp.invalid', { HTTPS_PROXY: PROXY }, 'direct'],
    ['https://localhost:6443', except(''), 'direct'],
    ['https://127.0.0.2:6443', except(''), 'direct'],
    ['https://[::1]:6443', except(''), 'direct'],
    [NAMED, except('other.invalid, *'), 'direct'],
    [NAMED, except(' , API.Corp.invalid ,'), 'direct'],
    [NAMED, except('corp.invalid'), 'direct'],
    [NAMED, except('.corp.invalid'), 'direct'],
    [NAMED, except('*.corp.invalid:6443'), 'direct'],
    [NAMED, except('corp.invalid:443'), PROXY],
    ['https://api.corp.invalid', except('corp.invalid:443'), 'direct'],
    [NAMED, except('.api.corp.invalid,orp.invalid,api.*,https://api.corp.invalid,:6443,'), PROXY],
    [NAMED, except('other.invalid corp.invalid'), PROXY],
    [NAMED, { HTTPS_PROXY: PROXY, no_proxy: 'corp.invalid' }, 'direct'],
    [NAMED, { ...except('other.invalid'), no_proxy: 'corp.invalid' }, PROXY],
    [IPV4, except('192.0.2.10'), 'direct'],
    [IPV4, except('192.0.2.10:6443'), 'direct'],
    [IPV4, except('10.0.0.0/8, 192.0.2.77/24'), 'direct'],
    [IPV4, except('192.0.2.1,192.0.2.10:443,192.0.2.0/29,192.0.2.*,.2.10,::/0'), PROXY],
    [IPV6, except('2001:DB8:0::10'), 'direct'],
    [IPV6, except('[2001:db8::10]:6443'), 'direct'],
    [IPV6, except('2001:db8::/32'), 'direct'],
    [IPV6, except('[2001:db8::10]:443,2001:db9::/32,0.0.0.0/0'), PROXY],
    [NAMED, except('*'), OTHER_PROXY, OTHER_PROXY],
    ['https://127.0.0.1:6443', {}, OTHER_PROXY, OTHER_PROXY],
  ].map(([server, env, expected, proxyUrl]) => [server, env, proxyUrl, expected]),
)('like kubectl, to %s with %j and proxy-url %s: %s', async (server, env, proxyUrl, expected) => {
  const kubectl = ['kubectl', '--kubeconfig', kubeconfigFor(server, proxyUrl), '-v=6', 'get', '--raw=/'];
  const { stderr } = await site.attempt(kubectl, { env });
  expect(stderr).toContain('dial tcp');
  const [, dialled] = /proxyconnect tcp: dial tcp (\S+):/.exec(stderr) ?? [];
  expect({
    kubectl: dialled ? `http://${dialled}` : 'direct',
    byway: chooseProxy(new URL(server), proxyUrl, env)?.url.origin ?? 'direct',
  }).toEqual({ kubectl: expected, byway: expected });
});

test.each([['status'], ['explain', 'web']])('byway %s follows the environment', async (...command) => {
  const argv = [EXECUTABLE, ...command, '--kubeconfig', kubeconfigFor(IPV4)];
  const errorWith = async (env) => (await site.attempt(argv, { env })).stderr;
  expect(await errorWith(except(''))).toContain(`${PROXY}, from HTTPS_PROXY: connect ECONNREFUSED`);
  expect(await errorWith(except('192.0.2.0/24'))).toContain('is out of reach: connect ENETUNREACH');
});

describe.each([
  ['agent', ['--node-name=n1']],
  ['controller', []],
])('the %s', (command, flags) => {
  test.each([
    ['ignores the environment', undefined, 'is out of reach: connect ENETUNREACH'],
    ["follows the kubeconfig's proxy-url", OTHER_PROXY, `is out of reach through the proxy ${OTHER_PROXY}`],
  ])('%s', async (_name, proxyUrl, message) => {
    const daemon = new Daemon(site, `${command}-${proxyUrl === undefined}`);
    const env = ['env', `HTTPS_PROXY=${PROXY}`, `https_proxy=${PROXY}`, 'NODE_USE_ENV_PROXY=1'];
    await daemon.start([
      ...env,
      EXECUTABLE,
      command,
      ...flags,
      '--kubeconfig',
      kubeconfigFor(IPV4, proxyUrl),
    ]);
    await daemon.waitUntil(() => daemon.logs().includes('out of reach'));
    await daemon.stop();
    expect(daemon.logs()).toContain(message);
    expect(daemon.logs()).not.toContain(PROXY);
  });
});
