/** Set-up on machines of other kinds: a process with another user ID, and only stand-ins on its PATH. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { ROOT } from '../../../build/paths';

const UTILITIES = { bash: '', flock: '', nsenter: '', unshare: '', setsid: '' };
const PASS_ON = 'exec "$@"';
const ENV = 'while case $1 in *=*) ;; *) false; esac; do export "$1"; shift; done; exec "$@"';
const DEBIAN = { ...UTILITIES, sudo: PASS_ON, env: ENV, 'apt-get': '' };
const INSTALL = `installMissing({ absent: 'absent-program', present: 'bash', files: '/absent/file' })`;

const contents = ['root', 'debian'].map((name) => `export * from './build/setup/${name}';`).join('');
const bundle = buildSync({
  stdin: { contents, resolveDir: ROOT },
  bundle: true,
  platform: 'node',
  write: false,
});

/** Runs `call` where PATH has only these programs, each a shell command. Gives their calls too. */
function onMachine(programs, call, { uid = 1000, platform = 'linux' } = {}) {
  const bin = mkdtempSync(join(tmpdir(), 'byway-machine-'));
  try {
    writeFileSync(join(bin, 'calls'), '');
    for (const [name, body] of Object.entries(programs))
      writeFileSync(join(bin, name), `#!/bin/sh\necho ${name} "$@" >>${bin}/calls\n${body}\n`, {
        mode: 0o755,
      });
    const input = `process.getuid = () => ${uid};
      Object.defineProperty(process, 'platform', { value: '${platform}' });
      ${bundle.outputFiles[0].text}
      (async () => module.exports.${call})().catch((error) => console.log(error.message));`;
    const env = { PATH: bin, XDG_CACHE_HOME: '/cache', CI: 'true', SECRET: 'kept' };
    const { stdout, stderr } = spawnSync(process.execPath, [], { input, env, encoding: 'utf8' });
    const calls = readFileSync(join(bin, 'calls'), 'utf8').replaceAll(bin, 'BIN').split('\n').slice(0, -1);
    return { failure: stdout.trim(), said: stderr, calls };
  } finally {
    rmSync(bin, { recursive: true });
  }
}

test.each([
  ['is not Linux', DEBIAN, { platform: 'darwin' }, 'needs Linux, and this is darwin'],
  ['gives no root', UTILITIES, {}, 'needs root, and sudo is not installed'],
  ['lacks util-linux', { bash: '', sudo: '' }, {}, 'lacks flock, nsenter, unshare, setsid'],
])('a machine that %s is refused with what is missing', (_, programs, machine, message) => {
  expect(onMachine(programs, 'checkMachine()', machine).failure).toContain(message);
});

test('missing packages are named, then installed through sudo with few of the variables', () => {
  const { failure, said, calls } = onMachine(DEBIAN, INSTALL);
  expect([failure, said]).toEqual(['', 'set-up: installing Debian packages: absent files\n']);
  expect(calls[0]).toBe('sudo env PATH=BIN:/usr/sbin:/sbin XDG_CACHE_HOME=/cache CI=true apt-get update -qq');
  expect(calls.filter((call) => call.startsWith('sudo'))).toHaveLength(2);
  expect(calls.at(-1)).toMatch(/^apt-get install -y .*--no-remove .* absent files$/);
});

test('root needs no sudo, and a failed update stops nothing', () => {
  const programs = { ...UTILITIES, env: ENV, 'apt-get': '[ $1 != update ]' };
  const { failure, said, calls } = onMachine(programs, INSTALL, { uid: 0 });
  expect([failure, said]).toEqual(['', expect.stringContaining('apt-get update failed')]);
  expect(calls.at(-1)).toMatch(/^apt-get install /);
});

test("a sudo that refuses fails with the command that it didn't run", () => {
  expect(onMachine({ ...DEBIAN, sudo: 'exit 1' }, INSTALL).failure).toMatch(
    /install .* absent files` ended with 1$/,
  );
});

test('without apt-get it names what to install, and runs nothing', () => {
  expect(onMachine(UTILITIES, INSTALL)).toMatchObject({
    failure: expect.stringContaining("absent-program (Debian's absent), /absent/file (Debian's files)"),
    calls: [],
  });
  const unpack = `unpack('server', ['absent-program'], '/unused')`;
  expect(onMachine(UTILITIES, unpack).failure).toContain('Put absent-program on PATH yourself');
  expect(onMachine({ 'absent-program': '' }, unpack).failure).toBe('');
});
