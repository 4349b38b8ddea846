import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { EXECUTABLE } from '../../../build/paths';
import { attempt } from '../../lab/command';
import { eventually } from '../../support/eventually';
import { startEnv } from './env';

const LEASE = '/apis/coordination.k8s.io/v1/namespaces/byway-system/leases/byway-controller';

let env;
beforeAll(async () => (env = await startEnv()));
afterAll(() => env?.stop());

// The bundle leaves out most of the Kubernetes client, so only the built file can show that these still work.
const credentials = {
  'a program': (token) => ({ exec: { command: 'echo', args: [JSON.stringify({ status: { token } })] } }),
  OIDC: (token) => ({ 'auth-provider': { name: 'oidc', config: { 'id-token': token } } }),
  'a token file': (token) => {
    writeFileSync(join(env.api.directory, 'token'), `${token}\n`);
    return { tokenFile: 'token' };
  },
};

test.each(Object.keys(credentials))(
  'with credentials from %s, it serves until SIGTERM and releases its Lease',
  async (kind) => {
    const config = JSON.parse(readFileSync(env.kubeconfig, 'utf8'));
    config.users[0].user = credentials[kind](config.users[0].user.token);
    const kubeconfig = join(env.api.directory, 'executable.kubeconfig');
    writeFileSync(kubeconfig, JSON.stringify(config));
    const child = spawn(EXECUTABLE, [
      'controller',
      '--kubeconfig',
      kubeconfig,
      '--metrics-address',
      '127.0.0.1:0',
    ]);
    const closed = once(child, 'close');
    const logs = [];
    createInterface(child.stderr).on('line', (line) => logs.push(line));
    try {
      const t = await env.tenant();
      await Promise.all([t.service('web'), t.pod(1)]);
      await t.expectAddresses('web', ['192.168.0.1']);
      const { port } = await eventually(() => JSON.parse(logs[0]));
      expect((await fetch(`http://127.0.0.1:${port}/readyz`)).status).toBe(200);
      expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toMatch(
        /^byway_sync_duration_seconds_count\{queue="endpoints"\} [1-9]/m,
      );
    } finally {
      child.kill('SIGTERM');
    }
    expect(await closed).toEqual([0, null]);
    expect((await env.api.get(LEASE)).spec.holderIdentity).toBe('');
    expect(logs.filter((line) => JSON.parse(line).level !== 'info')).toEqual([]);
  },
);

test.each([
  [['--kubeconfig', '/nonexistent'], /^byway: cannot read the kubeconfig \/nonexistent: ENOENT.*\n$/],
  [['--metrics-address', 'nine'], /^error: .* Write it as :9090.*\n$/],
  [['--log-level', 'loud'], /^error: .* Allowed choices are debug.*\n$/],
])('%j ends it with one line', async (args, message) => {
  expect(await attempt([EXECUTABLE, 'controller', ...args])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(message),
  });
});
