/** Completion in the real shells, and `status --watch`. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { EXECUTABLE } from '../../../build/paths';
import { TOOLS_PATH } from '../../../build/setup/cache';
import { attempt, run } from '../../lab/command';
import { startApiProxy } from '../../support/api-proxy';
import { eventually } from '../../support/eventually';
import { openTerminal } from '../../support/terminal';
import { startCliEnv } from './env';

let env, shop, proxy, home, variables;
beforeAll(async () => {
  env = await startCliEnv();
  [shop, proxy] = await Promise.all([env.shop(), startApiProxy(env.api)]);
  await shop.expectAddresses('web', ['192.168.0.1', '192.168.0.2']);
  await env.tenant({}, 'tools').then((tools) => tools.pod(7));

  home = join(env.api.directory, 'home');
  for (const name of ['bin', 'mounts', 'functions']) fs.mkdirSync(join(home, name), { recursive: true });
  for (const name of ['byway', 'kubectl-byway', 'kubectl_complete-byway'])
    fs.symlinkSync(EXECUTABLE, join(home, 'bin', name));
  const config = JSON.parse(fs.readFileSync(env.api.kubeconfig, 'utf8'));
  const [{ context }] = config.contexts;
  context.namespace = shop.name;
  for (const name of ['arn:aws:eks/prod', 'odd $(touch ran)'])
    config.contexts.push({ name, context: { ...context, namespace: 'tools' } });
  fs.writeFileSync(join(home, 'my-config'), JSON.stringify(config));
  fs.writeFileSync(join(home, 'mounts.txt'), '');
  variables = { HOME: home, PATH: `${home}/bin:${TOOLS_PATH}`, KUBECONFIG: join(home, 'my-config') };
});
afterAll(() => env?.stop());

describe('completion', () => {
  const PROMPT = "function fish_prompt; echo '> '; end; set fish_greeting; set fish_autosuggestion_enabled 0";
  const SHELLS = {
    bash: [['bash', '--norc'], "PS1='> '; source <(byway completion bash)"],
    zsh: [['zsh', '-f'], "PS1='> '; autoload compinit; compinit -uD; source <(byway completion zsh)"],
    'zsh, from a file': [
      ['zsh', '-f'],
      "PS1='> '; byway completion zsh >functions/_byway; fpath+=~/functions; autoload compinit; compinit -uD",
    ],
    fish: [['fish', '--no-config', '--private'], `${PROMPT}; byway completion fish | source`],
  };
  /** What is typed, and the arguments that the shell passes after Tab and `|`. */
  const CASES = [
    ['sta', 'status |'],
    ['-n tools explain pod/p', '-n tools explain pod/p7 |'],
    ['status --output=j', 'status --output=json |'],
    ['explain po', 'explain pod/|'],
    ['status --context arn:a', 'status --context arn:aws:eks/prod |'],
    ['status --context od', 'status --context odd $(touch ran) |'],
    ['status --kubeconfig my-', 'status --kubeconfig my-config |'],
    ['doctor --host-root=moun', 'doctor --host-root=mounts/|'],
    ['status my-', 'status my-|'],
  ];

  test.each(Object.keys(SHELLS))('Tab in %s', async (name) => {
    const [argv, setUp] = SHELLS[name];
    const terminal = await openTerminal(home, argv, { env: variables });
    try {
      await terminal.type(`${setUp}; echo set' 'up\r`);
      await eventually(async () => expect(await terminal.screen()).toMatch(/^set up\n>$/m));
      for (const [typed, expected] of name.includes('file') ? CASES.slice(0, 1) : CASES) {
        // Keys wait for the completion. The line then goes to echo, so that its quoting counts.
        await terminal.type(`clear\rbyway ${typed}\t'|'\x01echo \r`);
        await eventually(async () =>
          expect((await terminal.screen()).split('\n').slice(-2)).toEqual([`byway ${expected}`, '>']),
        );
      }
      expect(fs.existsSync(join(home, 'ran'))).toBe(false);
    } finally {
      await terminal.close();
    }
  });

  const valuesIn = (answer) =>
    answer
      .trimEnd()
      .split('\n')
      .map((line) => line.split('\t')[0]);
  const offered = async (line, more = {}) =>
    valuesIn(await run([EXECUTABLE, '__complete', ...line.split(' ')], { env: { ...variables, ...more } }));

  test.each([
    ['explain ', ['web', 'pod/', 'ingress/', 'address/', ':4']],
    ['explain svc/', ['svc/web', ':4']],
    ['explain pod ', ['p1', 'p2', 'p9', ':4']],
    ['explain pod/to', ['pod/tools/', ':6']],
    ['explain pods/tools/', ['pods/tools/p7', ':4']],
    ['explain web ', [':4']],
    ['explain web --from ', ['p1', 'p2', 'p9', ':4']],
    ['explain tools/web --from=', ['p7', ':4']],
    ['explain web --port ', ['80', 'http', ':4']],
    ['explain -ntools pod/', ['pod/p7', ':4']],
    ['explain --context="arn:aws:eks/prod" pod/', ['pod/p7', ':4']],
    ['status -A -n=to', ['tools', ':4']],
    ['status --w', ['--watch', ':4']],
    ['doctor --kubeconfig ~/my-config --node ', ['n1', 'n2', ':4']],
    ['doctor --kubeconfig absent --node ', [':4']],
    ['-o ', ['wide', 'json', 'yaml', ':4']],
    ['completion ', ['bash', 'zsh', 'fish', ':4']],
    ['help doc', ['doctor', ':4']],
    ['nonsense ', [':4']],
  ])('after "%s" it offers %j', async (line, expected) => expect(await offered(line)).toEqual(expected));

  test('kubectl asks it for `kubectl byway`', async () => {
    const answer = await run(['kubectl', '__complete', 'byway', 'explain', 'w'], { env: variables });
    expect(valuesIn(answer)).toEqual(['web', ':4']);
  });

  test("an API server that doesn't answer gives no names, and no error", async () => {
    await proxy.answer(/namespaces/);
    expect(await offered('status -n ', { KUBECONFIG: proxy.kubeconfig })).toEqual([':4']);
    await proxy.mend();
  });
});

describe('status --watch', () => {
  const children = [];
  afterEach(async () => {
    for (const child of children.splice(0)) child.kill('SIGKILL');
    await Promise.all([proxy.mend(), shop.setReady(1, true)]);
  });

  function watch(kubeconfig, ...args) {
    const child = spawn(EXECUTABLE, ['status', '-w', '-n', shop.name, ...args], {
      env: { KUBECONFIG: kubeconfig },
    });
    children.push(child);
    const output = { child, stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'])
      child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    return output;
  }
  const untilShown = (output, ready) =>
    eventually(() => expect(output.stdout.match(/^web .*/gm)?.at(-1)).toContain(` ${ready} `));

  test('a terminal gets one picture, which follows the cluster and keeps its top in view', async () => {
    const argv = ['sh', '-c', 'trap : INT; byway status --watch; echo "ended with $?"; cat'];
    const [large, small] = await Promise.all(
      [40, 6].map((rows) => openTerminal(home, argv, { env: variables, rows })),
    );
    try {
      await eventually(async () => expect(await large.screen()).toMatch(/^web .* 2\/2 +Ready/m));
      await shop.setReady(1, false);
      await eventually(async () =>
        expect((await large.screen()).match(/^web .*/gm)).toEqual([expect.stringContaining(' 1/2 ')]),
      );
      await eventually(async () =>
        expect(await small.screen()).toMatch(
          /^As of .*\n\n✓ 2 of 2 nodes current.*\n\n\.\.\. and \d+ more lines$/,
        ),
      );
      await large.press('C-c');
      await eventually(async () => expect(await large.screen()).toContain('ended with 0'));
    } finally {
      await Promise.all([large.close(), small.close()]);
    }
  });

  test('a pipe gets a report for each change, without a new list, and none for a renewed Lease', async () => {
    const output = watch(proxy.kubeconfig, '-o', 'yaml');
    const reports = () => parseAllDocuments(output.stdout).map((document) => document.toJS());
    await eventually(() => expect(reports()).toMatchObject([{ services: [{ readyBackends: 2 }] }]));
    await proxy.answer(/limit=/, 500);
    await env.agent('n1');
    await env.agent('n2', { pods: '5' });
    await eventually(() => expect(reports().at(-1).nodes[1].pods).toBe(5));
    expect([reports().length, await proxy.hits(), output.stderr]).toEqual([2, 0, '']);
    output.child.kill('SIGTERM');
    expect(await once(output.child, 'exit')).toEqual([0, null]);
  });

  test('it says once that it has lost the API server, and then goes on', async () => {
    const output = watch(proxy.kubeconfig);
    await untilShown(output, '2/2');
    await proxy.answer(/services/, 503);
    await eventually(async () => (await proxy.hits()) > 3);
    expect(output.stderr).toMatch(/^byway: cannot list services.*; trying again\n$/);
    await shop.setReady(1, false);
    await proxy.mend();
    await untilShown(output, '1/2');
    expect(output.stdout).not.toContain('\u001b');
  });

  test('a tenant who may list but not watch sees changes too, until the reader goes', async () => {
    const output = watch(await env.reader(shop.name, ['services', 'pods', 'endpointslices']));
    await untilShown(output, '2/2');
    output.child.stdout.destroy();
    await shop.setReady(1, false);
    expect([await once(output.child, 'exit'), output.stderr]).toEqual([[0, null], '']);
  });

  test("if the first report can't be made, it ends as status does", async () => {
    await proxy.answer(/services/, 503);
    expect(await attempt([EXECUTABLE, 'status', '--watch', '--kubeconfig', proxy.kubeconfig])).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/^byway: cannot list services.*\n$/),
    });
  });
});
