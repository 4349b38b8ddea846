import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../../src/kube/client';
import { loadKubeconfig } from '../../../src/kube/kubeconfig';
import { Resources } from '../../../src/kube/resources';
import { describeError } from '../../../src/model/errors';
import { startScriptedServer } from './scripted-server';

let server;
beforeEach(async () => (server = await startScriptedServer()));
afterEach(() => server.stop());

const NODE = { metadata: { name: 'n', resourceVersion: '1' } };
const clientAs = (user = {}) => connect({ kubeconfig: server.kubeconfig(user) }, {});
const failureOf = (promise) => promise.then(() => 'no failure', describeError);
const getNode = (client) => client.get(Resources.nodes, { name: 'n' });

describe('the kubeconfig', () => {
  const named = (name, current = name) =>
    `current-context: ${current}\ncontexts: [{name: ${name}, context: {cluster: ${name}}}]\nclusters: [{name: ${name}, cluster: {server: "https://${name}.invalid"}}]\n`;
  const serverOf = async (choice, env) => (await loadKubeconfig(choice, env)).getCurrentCluster().server;

  test("is the flag's, else KUBECONFIG's, else the home directory's, else the pod's", async () => {
    mkdirSync(join(server.directory, '.kube'));
    server.write('.kube/config', named('home'));
    const kubeconfig = server.write('flag', named('flag'));
    const inPod = { KUBERNETES_SERVICE_HOST: 'pod.invalid' };
    const env = { ...inPod, HOME: server.directory, KUBECONFIG: server.write('env', named('env')) };
    expect(await serverOf({ kubeconfig }, env)).toBe('https://flag.invalid');
    expect(await serverOf({}, env)).toBe('https://env.invalid');
    expect(await serverOf({}, { ...env, KUBECONFIG: '' })).toBe('https://home.invalid');
    expect((await loadKubeconfig({}, inPod)).currentContext).toBe('inClusterContext');
  });

  test('merges a list of files as kubectl does: the first wins, and a missing one is skipped', async () => {
    const files = [
      '/nonexistent',
      server.write('1', named('a')),
      server.write('2', named('b')),
      server.write('3', named('a').replace('a.invalid', 'late.invalid')),
    ];
    expect(await serverOf({}, { KUBECONFIG: files.join(':') })).toBe('https://a.invalid');
    expect(await serverOf({ context: 'b' }, { KUBECONFIG: files.join(':') })).toBe('https://b.invalid');
  });

  test('may have a byte order mark and CRLF', async () => {
    const kubeconfig = server.write('windows', `\ufeff${named('a').replaceAll('\n', '\r\n')}`);
    expect(await serverOf({ kubeconfig }, {})).toBe('https://a.invalid');
  });

  test.each([
    ['', /has no current context: pass --context$/],
    ['just: [broken', /^cannot read the kubeconfig \S+: [^\n]+$/],
    [named('a', 'b'), /has no context "b"$/],
    [named('a').replace('cluster: a', 'cluster: z'), /has no cluster "z"$/],
    [named('a').replace('cluster: a', 'cluster: a, user: u'), /has no user "u"$/],
    [named('a').replace('a.invalid', 'a b'), /which is no URL$/],
  ])('%j is refused in one sentence', async (text, message) => {
    expect(await failureOf(loadKubeconfig({ kubeconfig: server.write('bad', text) }, {}))).toMatch(message);
  });

  test('when absent, is asked for', async () => {
    expect(await failureOf(loadKubeconfig({}, {}))).toMatch(/^found no cluster: pass --kubeconfig/);
    expect(await failureOf(loadKubeconfig({}, { KUBECONFIG: '/nonexistent' }))).toMatch(
      /nonexistent: ENOENT/,
    );
  });
});

describe('credentials', () => {
  const jwt = `e30.${Buffer.from('{"exp":99999999999}').toString('base64url')}.sig`;

  test.each([
    ['a token', () => ({ token: 'secret' }), 'secret'],
    ['a token file', () => server.write('token', 'filed\n') && { tokenFile: 'token' }, 'filed'],
    ['OIDC', () => ({ 'auth-provider': { name: 'oidc', config: { 'id-token': jwt } } }), jwt],
  ])('come from %s', async (_name, user, token) => {
    const answer = getNode(await clientAs(user()));
    const request = await server.next();
    request.json(NODE);
    await answer;
    expect(request.headers.authorization).toBe(`Bearer ${token}`);
  });

  test('come from a program beside the kubeconfig, which is asked again after a 401', async () => {
    const program = (token) =>
      server.write('login', `#!/bin/sh\necho '{"status":{"token":"${token}"}}'\n`, 0o700);
    program('old');
    const answer = getNode(await clientAs({ exec: { command: './login' } }));
    const first = await server.next();
    program('new');
    first.json({}, 401);
    const second = await server.next();
    second.json(NODE);
    expect(await answer).toEqual(NODE);
    expect([first, second].map(({ headers }) => headers.authorization)).toEqual(['Bearer old', 'Bearer new']);
  });

  test('that are unavailable are named as the cause', async () => {
    const failure = await failureOf(getNode(await clientAs({ exec: { command: './absent' } })));
    expect(failure).toMatch(/^cannot get Node n: the kubeconfig's credentials are unavailable: .*ENOENT/);
  });
});

test('a request is sent again if the server had closed its idle socket', async () => {
  const client = await clientAs();
  const first = getNode(client);
  (await server.next()).json(NODE);
  await first;
  const second = getNode(client);
  (await server.next()).reset();
  (await server.next()).json(NODE);
  expect(await second).toEqual(NODE);
});

test("a name can't reach outside its place in the path", async () => {
  const answer = (await clientAs()).get(Resources.pods, { namespace: 'a', name: '../secrets/x?y' });
  const request = await server.next();
  request.json(NODE);
  await answer;
  expect(request.path).toBe('/api/v1/namespaces/a/pods/..%2Fsecrets%2Fx%3Fy');
});

test.each([
  [200, /^cannot get Node n: http:\S+ gave an unreadable answer/],
  [502, /^cannot get Node n: the API server answered with status 502$/],
])('a web page with status %d is explained', async (code, message) => {
  const failure = failureOf(getNode(await clientAs()));
  (await server.next()).response.writeHead(code).end('<html>');
  expect(await failure).toMatch(message);
});

test('a server that is down is named', async () => {
  const client = await clientAs();
  server.stop();
  expect(await failureOf(getNode(client))).toContain(
    `the API server at ${server.url} is out of reach: connect ECONNREFUSED`,
  );
});
