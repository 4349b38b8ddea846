import { dirname } from 'node:path';
import { CACHE } from './cache';
import { isOnPath, SYSTEM_PATH } from './programs';

const PASSED_ON = /^(CI|NO_COLOR|FORCE_COLOR|BYWAY_.*)$/;

function isRoot(): boolean {
  return process.getuid?.() === 0;
}

/** Throws, saying what is missing, where the test cluster can't run. */
export function checkMachine(): void {
  if (process.platform !== 'linux') {
    throw new Error(`the test cluster needs Linux, and this is ${process.platform}: use a virtual machine`);
  }
  if (!isRoot() && !isOnPath('sudo')) {
    throw new Error(
      `the test cluster needs root, and sudo is not installed; \`npm run test:quick\` needs no root`,
    );
  }
  const missing = ['bash', 'flock', 'nsenter', 'unshare', 'setsid'].filter((name) => !isOnPath(name));
  if (missing.length > 0)
    throw new Error(`set-up needs bash and util-linux, but lacks ${missing.join(', ')}`);
}

/** The command that runs `argv` as root, with the user's programs and cache. */
export function asRoot(argv: readonly string[]): string[] {
  const passed = Object.entries(process.env).filter(([name]) => PASSED_ON.test(name));
  return [
    ...(isRoot() ? [] : ['sudo']),
    'env',
    `PATH=${SYSTEM_PATH}`,
    `XDG_CACHE_HOME=${dirname(CACHE)}`,
    ...passed.map(([name, value = '']) => `${name}=${value}`),
    ...argv,
  ];
}
