import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { buildImage } from './container-image';
import { ROOT } from './paths';
import { CACHE, toolPath } from './setup/cache';
import { SYSTEM_PATH } from './setup/programs';
import { CLUSTER, IMAGE, KERNEL_PACKAGE, VM } from './setup/requirements';
import { jest, prepare, script, task } from './task';
import { kernelIn } from './vm/kernel';
import { runInMachine } from './vm/machine';

/** Emulated JavaScript is about 16 times slower, but most time limits have room to spare. */
const SLOWDOWN = 10;

/** Besides those that need it: the data plane and the gateway, for its older kernel. */
const ALL_TESTS = [
  'test/vm',
  'test/kernel/proxy/(services|leaks|sections)',
  'test/kernel/gateway/forwarding',
  'test/kernel/policy',
];

/** Each kind of link and of test once. */
const SHORT = ['test/vm', '--testNamePattern', 'nftables IPv4|a pod on|auto'];

function testsFor(args: readonly string[]): readonly string[] {
  return args.length === 0 ? ALL_TESTS : args.flatMap((arg) => (arg === '--short' ? SHORT : arg));
}

task('test:vm', async (args) => {
  const { arch: architecture } = process;
  if (architecture !== 'x64' && architecture !== 'arm64')
    throw new Error(`the virtual machine needs an x64 or arm64 processor, not ${architecture}`);
  const isDemo = args[0] === 'demo';
  if (isDemo && args.length > 1)
    throw new Error('usage: npm run test:vm [-- demo | -- --short | -- JEST-ARGUMENTS]');
  await prepare(CLUSTER, VM, isDemo ? IMAGE : {});
  if (isDemo) await buildImage();

  const kernel = kernelIn(join(CACHE, KERNEL_PACKAGE));
  // The tests run one at a time and start many programs, for which a second emulated processor is a hindrance.
  const size = isDemo
    ? { processors: Math.min(availableParallelism(), 4), memoryGiB: 6 }
    : { processors: 1, memoryGiB: 3 };
  await runInMachine(
    { architecture, kernel, busybox: toolPath('busybox'), root: '/', ...size },
    {
      argv: isDemo ? script('test/demo/main.ts') : jest('--runInBand', '--verbose', ...testsFor(args)),
      cwd: ROOT,
      env: {
        PATH: SYSTEM_PATH,
        XDG_CACHE_HOME: dirname(CACHE),
        BYWAY_SLOWDOWN: `${SLOWDOWN}`,
        CI: process.env.CI ?? '',
      },
      timeoutMinutes: 180,
    },
  );
});
