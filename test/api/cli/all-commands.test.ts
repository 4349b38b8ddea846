/** What every command of the executable does alike. None of this needs a cluster. */
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { toolPath } from '../../../build/setup/cache';
import { version } from '../../../package.json';
import { attempt, run } from '../../lab/command';

const directory = mkdtempSync(join(tmpdir(), 'byway-cli-'));
afterAll(() => rmSync(directory, { recursive: true }));

function file(name, content) {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

/** A kubeconfig for a server of the test's own, which hangs up on every caller. */
const unreachable = join(directory, 'unreachable');
const server = createServer((socket) => socket.destroy());
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clusters = [{ name: 'c', cluster: { server: `https://127.0.0.1:${server.address().port}` } }];
  const contexts = [{ name: 'c', context: { cluster: 'c' } }];
  file('unreachable', JSON.stringify({ clusters, contexts, 'current-context': 'c' }));
});
afterAll(() => void server.close());

test('every command has examples, which use only its own flags', async () => {
  const help = await run([EXECUTABLE, '--help']);
  const commands = help.match(/(?<=^ {2})(?!byway|help)[a-z]+(?= )/gm);
  expect(commands).toEqual(expect.arrayContaining(['status', 'explain', 'doctor', 'version', 'agent']));
  for (const command of commands) {
    const [usage, examples = ''] = (await run([EXECUTABLE, command, '--help'])).split('Examples:');
    expect(examples).toContain(`\n  byway ${command}`);
    for (const flag of examples.replace(/#.*/g, '').match(/(?<= )--?[\w-]+/g) ?? [])
      expect(usage).toContain(` ${flag}`);
  }
});

test('it works as a plugin of kubectl', async () => {
  symlinkSync(EXECUTABLE, join(directory, 'kubectl-byway'));
  const kubectl = (...args) => run([toolPath('kubectl'), 'byway', ...args], { env: { PATH: directory } });
  expect(await kubectl('version', '--context', 'any')).toBe(`byway ${version}\n`);
  expect(await kubectl('explain', '--help')).toMatch(
    /^Usage: kubectl byway explain[^]*\n {2}kubectl byway explain web\n/,
  );
});

test.each([
  [['status'], /^byway: found no cluster: pass --kubeconfig/],
  [['explain', 'web', '--kubeconfig', '/nonexistent'], /^byway: cannot read the kubeconfig \/nonexistent/],
  [['--kubeconfig', file('garbled', '{[\n\u001b[2J'), 'status'], /^byway: cannot read the kubeconfig/],
  [['--kubeconfig', file('empty', ''), 'status'], /has no current context/],
  [['status', '--kubeconfig', unreachable, '--context', 'x\u001b[2J'], /has no context "x \[2J"/],
  [['status', '--kubeconfig', unreachable], /^byway: cannot list services.* is out of reach/],
  [['explain', '../x'], /names no Service/],
  [['status', '-n', 'A b'], /is not a namespace's name/],
  [['status', '-o', 'xml'], /Allowed choices are wide, json, yaml/],
  [['explain'], /missing required argument 'service'/],
  [['stauts\u001b'], /unknown command .*Did you mean status/],
])('%j gets one plain line', async (args, words) => {
  const { code, stdout, stderr } = await attempt([EXECUTABLE, ...args]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(words);
  expect(stderr).toMatch(/^\P{Cc}+\n$/u);
});

test.each(['version', '--help'])('%s is quiet when its reader has gone', async (command) => {
  // The shell waits for the reader to end before it starts the writer.
  const script = `exec 3> >(true); wait $!; "$0" ${command} >&3`;
  expect(await attempt(['bash', '--norc', '-c', script, EXECUTABLE])).toEqual({
    code: 0,
    stdout: '',
    stderr: '',
  });
});

test('a full disk gets one sentence', async () => {
  expect(await attempt(['sh', '-c', '"$0" version >/dev/full', EXECUTABLE])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^byway: cannot write the output: ENOSPC.*\n$/),
  });
});
