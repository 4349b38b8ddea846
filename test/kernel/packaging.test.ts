import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../../build/paths';
import { version } from '../../package.json';
import { useCniHost } from '../support/cni-node';

jest.setTimeout(400_000);
const SOURCES = [
  '.gitignore',
  'LICENSE',
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'build',
  'conf',
  'src',
];
const QUIETLY = ['--prefer-offline', '--no-audit', '--no-fund'];

const newNode = useCniHost();
const scratch = fs.mkdtempSync(join(tmpdir(), 'byway-packaging-'));
afterAll(() => fs.rmSync(scratch, { recursive: true, force: true }));

// Without what `npm test` told its own scripts, as in a user's shell.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD$|GIT_)/.test(name)),
);
const shell = async (cwd, command, ...args) =>
  (await promisify(execFile)(command, args, { cwd, env })).stdout;

/** A copy of the sources, which has never been built. */
function checkOut(name) {
  const directory = join(scratch, name, 'checkout');
  for (const path of SOURCES) {
    fs.cpSync(join(ROOT, path), join(directory, path), { recursive: true, verbatimSymlinks: true });
  }
  return directory;
}

async function expectWorking(bin) {
  expect(await shell('/', join(bin, 'byway'), 'version')).toContain(`byway ${version}`);
  expect(await shell('/', join(bin, 'kubectl-byway'), '--help')).toContain('Usage: kubectl byway');

  // The copy that it installs is the one that does the ADD.
  const node = newNode().define('data').publish('data');
  const [plugins, configs] = ['bin', 'net.d'].map((name) => join(node.directory, name));
  fs.mkdirSync(configs);
  fs.writeFileSync(
    join(configs, '10-lab.conf'),
    JSON.stringify({ cniVersion: '1.0.0', name: 'lab', ...node.plugin('primary') }),
  );
  const paths = ['--cni-bin-dir', plugins, '--cni-conf-dir', configs, '--state-dir', node.stateDir];
  expect(await node.site.run([join(bin, 'byway'), 'install', ...paths])).toContain(
    "Byway is in the node's conflist",
  );
  node.executable = join(plugins, 'byway');
  const pod = await node.pod();
  expect(await pod.links()).toEqual({ net1: [`${node.subnet}.2`] });
  expect(await pod.programmed()).toEqual({ rules: true, route: true });

  const uninstall = () => node.site.attempt([join(bin, 'byway'), 'uninstall', ...paths]);
  expect(await uninstall()).toMatchObject({
    code: 2,
    stdout: expect.stringContaining(`waiting for pod default/pod-${pod.id} to end`),
  });
  expect(await pod.programmed()).toEqual({ rules: true, route: true });
  // containerd sends no DEL to a plugin that its conflist no longer has.
  await pod.destroy();
  expect(await uninstall()).toMatchObject({ code: 0, stdout: expect.stringContaining('released pod') });
  expect([node.leases(), fs.readdirSync(plugins), fs.readdirSync(configs)]).toEqual([
    [],
    ['primary'],
    ['10-lab.conf'],
  ]);
}

test.concurrent("installed from npm pack's tarball, byway runs and does a real ADD", async () => {
  const checkout = checkOut('tarball');
  const project = join(checkout, '..');
  fs.symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
  await shell(checkout, 'npm', 'pack', '--pack-destination', project);
  fs.rmSync(checkout, { recursive: true });
  fs.writeFileSync(join(project, 'package.json'), '{}');
  await shell(project, 'npm', 'install', ...QUIETLY, '--ignore-scripts', `./byway-${version}.tgz`);
  await expectWorking(join(project, 'node_modules/.bin'));
});

test.concurrent('installed from a git URL, byway runs and does a real ADD', async () => {
  const checkout = checkOut('git');
  const prefix = join(checkout, '..');
  const identity = [
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.invalid',
    '-c',
    'commit.gpgSign=false',
  ];
  for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'Test']])
    await shell(checkout, 'git', ...args);
  await shell(prefix, 'npm', 'install', '--global', '--prefix', prefix, ...QUIETLY, `git+file://${checkout}`);
  fs.rmSync(checkout, { recursive: true });
  await expectWorking(join(prefix, 'bin'));
});
