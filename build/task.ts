import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { describeError } from '../src/model/errors';
import { ROOT } from './paths';
import { execute } from './setup/programs';
import type { Requirements } from './setup/requirements';
import { setUp } from './setup/set-up';

/** The command that runs one of the repository's TypeScript files. */
export function script(file: string, ...args: readonly string[]): string[] {
  return [process.execPath, join(ROOT, 'build/bootstrap.js'), join(ROOT, file), ...args];
}

export function jest(...args: readonly string[]): string[] {
  return [process.execPath, require.resolve('jest/bin/jest'), ...args];
}

/** Sets up what the lists name, and builds dist/byway. */
export async function prepare(...lists: readonly Requirements[]): Promise<void> {
  await setUp(...lists);
  await execute(script('build/build.ts'));
}

/** Runs a command as this script's last step, and takes its exit code. */
export async function handOver([command = '', ...args]: readonly string[]): Promise<void> {
  const child = spawn(command, args, { cwd: ROOT, stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => child.kill(signal));
  const [code] = (await once(child, 'exit')) as [number | null];
  process.exitCode = code ?? 1;
}

/** The body of a script. A failure is one line and a non-zero exit. */
export function task(name: string, body: (args: string[]) => Promise<void>): void {
  body(process.argv.slice(2)).catch((error: unknown) => {
    console.error(`${name} failed: ${describeError(error)}`);
    process.exit(1);
  });
}
