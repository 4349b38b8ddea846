import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../../build/paths';
import { CACHE } from '../../build/setup/cache';
import { embeddableNode } from '../../build/setup/node';
import { LAUNCHER_NODE } from '../../build/setup/requirements';
import { version } from '../../package.json';
import { Daemon } from '../lab/daemon';
import { buildTestImage, probePath } from '../lab/image';
import { ask, seen } from '../lab/traffic';
import { useCniHost } from '../support/cni-node';
import { SERVICE_ADDRESS } from '../support/cni-sandbox';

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

/** Starts a backend in one pod, and asks its Service from the other. */
async function expectServiceCarried(node, client, backend) {
  await buildTestImage(node.directory);
  const probe = probePath(node.directory);
  const inPod = (pod, argv) => ['nsenter', `--net=${pod.netns}`, ...argv];
  const server = new Daemon(node.site, `probe-${backend.id}`);
  await server.start(inPod(backend, [probe, 'serve', '8080']));
  await server.waitUntil(async () => (await backend.run('ss -Hltn')).includes(':8080'));
  const asker = { probe, enter: (argv) => node.site.enter(inPod(client, argv)) };
  const tally = await ask(asker, { address: SERVICE_ADDRESS, port: 80, timeoutMs: 10_000 }, 5);
  await server.stop();
  expect([tally.failures, seen(tally, 'source'), seen(tally, 'address')]).toEqual([
    [],
    [`${node.subnet}.3`],
    [`${node.subnet}.2`],
  ]);
}

async function expectWorking(bin) {
  expect(await shell('/', join(bin, 'byway'), 'version')).toContain(`byway ${version}`);
  expect(await shell('/', join(bin, 'kubectl-byway'), '--help')).toContain('Usage: kubectl byway');

  // The copy that it installs is the one that does the ADD.
  const node = newNode().define('data');
  node.publish('data', `${node.subnet}.2`);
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
  const backend = await node.pod();
  const pod = await node.pod();
  await expectServiceCarried(node, pod, backend);
  expect(await backend.call('DEL')).toMatchObject({ code: 0 });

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

/** A repository with the sources, in a directory that is also the prefix to install under. */
async function commit(name) {
  const checkout = checkOut(name);
  const settings = ['user.name=test', 'user.email=test@example.invalid', 'commit.gpgSign=false'];
  const identity = settings.flatMap((setting) => ['-c', setting]);
  for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'Test']])
    await shell(checkout, 'git', ...args);
  return { checkout, prefix: dirname(checkout) };
}

const install = (prefix, ...args) => ['npm', 'install', '--global', '--prefix', prefix, ...QUIETLY, ...args];

test.concurrent("installed from npm pack's tarball, byway carries a Service", async () => {
  const checkout = checkOut('tarball');
  const prefix = dirname(checkout);
  fs.symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
  await shell(checkout, 'npm', 'pack', '--pack-destination', prefix);
  fs.rmSync(checkout, { recursive: true });
  await shell(prefix, ...install(prefix, `./byway-${version}.tgz`));
  await expectWorking(join(prefix, 'bin'));
});

test.concurrent('installed from a git URL, byway carries a Service', async () => {
  const { checkout, prefix } = await commit('git');
  await shell(prefix, ...install(prefix, `git+file://${checkout}`));
  fs.rmSync(checkout, { recursive: true });
  await expectWorking(join(prefix, 'bin'));
});

const launcher = join(CACHE, LAUNCHER_NODE.replace('=', '-'), 'conda/bin');
const hasLauncher = fs.existsSync(launcher) || process.env.CI === 'true';

(hasLauncher ? test.concurrent : test.skip)(
  "installed from an archive of the sources, under a Node that is a launcher (conda's), byway carries a Service",
  async () => {
    const { checkout, prefix } = await commit('archive');
    await shell(checkout, 'git', 'archive', '--prefix=byway-main/', '-o', '../main.tar.gz', 'HEAD');
    // The second spares the build a download, which test/unit/setup covers.
    const path = ['env', `PATH=${launcher}:${dirname((await embeddableNode()).file)}:${env.PATH}`];
    expect(await shell(prefix, ...path, 'node', '-p', 'process.config.variables.node_shared')).toMatch(
      /true/,
    );
    await shell(prefix, ...path, ...install(prefix, './main.tar.gz'));
    expect(fs.readdirSync(join(prefix, 'lib/node_modules/byway'))).not.toContain('node_modules');
    await expectWorking(join(prefix, 'bin'));
  },
);
