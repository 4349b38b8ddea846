import { execFileSync } from 'node:child_process';
import { dirname } from 'node:path';
import { EXECUTABLE } from '../../../build/paths';
import { useCniHost } from '../../support/cni-node';

const newNode = useCniHost();

/** A prefix that runs the plugin with mounts of its own, which `script` has changed. */
const within = (script) => ['unshare', '--mount', 'sh', '-ec', `${script}; exec "$0"`];
const remount = (options, ...paths) =>
  paths.map((path) => `mount --rbind ${path} ${path}; mount -o remount,bind,${options} ${path}`).join('; ');
const hardened = `${remount('noexec', '/tmp', '/dev', '/dev/shm', '/run')}; ${remount('ro', dirname(EXECUTABLE))}`;

async function livesAndDies(node, env, prefix) {
  const pod = await node.define('data').publish('data').sandbox();
  expect(await pod.call('ADD', {}, env, prefix)).toMatchObject({ code: 0, stderr: '' });
  expect(await pod.programmed()).toEqual({ rules: true, route: true });
  expect(await pod.call('DEL', {}, env, prefix)).toMatchObject({ code: 0, stderr: '' });
  expect(node.leftovers()).toEqual([]);
}

test.concurrent('an inherited NODE_OPTIONS is ignored', () =>
  livesAndDies(newNode(), { NODE_OPTIONS: '--require=/absent.js --no-such-option' }, []),
);

test.concurrent('temporary directories may be noexec, and the plugin directory read-only', () => {
  const node = newNode();
  // Programs must still run from where the repository and the test's files are.
  const allowed = `${remount('exec', node.directory)}; ${remount('ro,exec', dirname(EXECUTABLE))}`;
  return livesAndDies(node, {}, within(`${hardened}; ${remount('noexec', '/var/tmp')}; ${allowed}`));
});

test.concurrent(
  'with nowhere to unpack its addon, ADD says so, and pods without networks start',
  async () => {
    const node = newNode().define('data');
    const script = `${hardened}; ${remount('noexec', '/var/tmp', node.directory)}; ${remount('ro,exec', dirname(EXECUTABLE))}`;
    const { answer } = await (await node.sandbox()).call('ADD', {}, {}, within(script));
    expect(answer.msg).toContain('no directory allows both writing and execution');
    expect((await (await node.sandbox('')).call('ADD', {}, {}, within(script))).code).toBe(0);
  },
);

test.concurrent('it runs in a root that has only the C and C++ libraries', async () => {
  const node = newNode();
  const libraries = execFileSync('ldd', [EXECUTABLE], { encoding: 'utf8' }).match(/\/\S+/g);
  expect(
    libraries.filter((path) => !/\/(ld-|lib(c|m|dl|rt|pthread|atomic|gcc_s|stdc\+\+)\.)/.test(path)),
  ).toEqual([]);
  const root = `${node.directory}/root`;
  const furnish = `mkdir ${root}; cp --parents ${libraries.join(' ')} ${root}; cd ${root}; mkdir proc; touch byway`;
  const enter = `mount --bind "$0" byway; mount --rbind /proc proc; exec chroot . /byway`;
  const { answer } = await node.exec({ CNI_COMMAND: 'VERSION' }, {}, within(`${furnish}; ${enter}`));
  expect(answer.supportedVersions).toContain('1.1.0');
});
