import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Where each of some programs is, by name. */
export type Programs = Record<string, string>;

/** The user's PATH, and the directories that only root's has. */
export const SYSTEM_PATH = `${process.env.PATH ?? ''}:/usr/sbin:/sbin`;

export function say(message: string): void {
  console.error(`set-up: ${message}`);
}

/** Every file of this name in the directories of `path`, in order. */
export function findAll(name: string, path: string = SYSTEM_PATH): string[] {
  const directories = path.split(':').filter((directory) => directory.startsWith('/'));
  return directories.map((directory) => join(directory, name)).filter((file) => existsSync(file));
}

export function isOnPath(name: string): boolean {
  return findAll(name).length > 0;
}

/** Finds all of these programs in the directories of `path`, or throws. */
export function locate(names: readonly string[], path: string): Programs {
  return Object.fromEntries(
    names.map((name) => {
      const [file] = findAll(name, path);
      if (file === undefined) throw new Error(`${name} is not in ${path}`);
      return [name, file];
    }),
  );
}

/** Runs a program on the user's terminal. Throws unless it succeeds. */
export async function execute(argv: readonly string[], options: SpawnOptions = {}): Promise<void> {
  const [command = '', ...args] = argv;
  const child = spawn(command, args, { stdio: 'inherit', ...options });
  const [code, signal] = (await once(child, 'exit')) as [number | null, string | null];
  if (code !== 0) throw new Error(`\`${argv.join(' ')}\` ended with ${code ?? String(signal)}`);
}
