import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream, existsSync, statSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { CLEAN_ENVIRONMENT } from '../linux/search-path';
import { commandLine } from '../attach/delegate';
import { locate, temporaryName } from './own-files';
import { PLUGIN_TYPE } from '../model/api/names';
import type { NodePaths } from './paths';

const CHECK_TIMEOUT_MS = 30_000;
/** Each attempt writes the whole executable to the node's disk. */
const RETRY_MS = 30_000;

export function binaryPath({ cniBinDir }: NodePaths): string {
  return join(cniBinDir, PLUGIN_TYPE);
}

/** Keeps the node's plugin the same as one executable. */
export class PluginBinary {
  /** The installed file as it was when last known to be right. */
  #verified: string | undefined;
  #failure: { readonly error: Error; readonly atMs: number } | undefined;

  constructor(
    private readonly executable: string,
    private readonly paths: NodePaths,
  ) {}

  /** Returns whether it had to write. */
  async install(): Promise<boolean> {
    const target = locate(this.paths.hostRoot, binaryPath(this.paths));
    const found = signatureOf(target);
    if (found !== undefined && found === this.#verified) return false;
    const isCurrent = found !== undefined && (await isSame(this.executable, target));
    if (!isCurrent) await this.#replace(target);
    this.#verified = signatureOf(target);
    return !isCurrent;
  }

  /** By rename: a call that is running would make the file busy, and the next must not find half of one. */
  async #replace(target: string): Promise<void> {
    if (this.#failure && performance.now() - this.#failure.atMs < RETRY_MS) throw this.#failure.error;
    const temporary = temporaryName(target);
    try {
      await fs.copyFile(this.executable, temporary);
      const copy = await fs.open(temporary);
      await copy
        .chmod(0o755)
        .then(() => copy.sync())
        .finally(() => copy.close());
      await this.#checkRuns(temporaryName(binaryPath(this.paths)));
      await fs.rename(temporary, target);
    } catch (cause) {
      if (existsSync(temporary)) await fs.rm(temporary);
      const error = new Error(`install ${binaryPath(this.paths)}`, { cause });
      // On a new node the directory may be about to come.
      if (existsSync(dirname(target))) this.#failure = { error, atMs: performance.now() };
      throw error;
    }
  }

  /** In the node's root, where a plugin that can't start would stop every pod. */
  async #checkRuns(path: string): Promise<void> {
    const host = { env: CLEAN_ENVIRONMENT, root: this.paths.hostRoot };
    try {
      const check = promisify(execFile)(...commandLine(path, host), {
        env: { ...host.env, CNI_COMMAND: 'VERSION' },
        timeout: CHECK_TIMEOUT_MS,
      });
      check.child.stdin?.destroy();
      await check;
    } catch (cause) {
      throw new Error(
        "it doesn't run on this node, which needs glibc and libstdc++ (--placement none needs neither)",
        { cause },
      );
    }
  }
}

function signatureOf(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
}

async function isSame(source: string, target: string): Promise<boolean> {
  const { size, mode } = statSync(target);
  if (size !== statSync(source).size || (mode & 0o100) === 0) return false;
  return (await digestOf(source)) === (await digestOf(target));
}

async function digestOf(path: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}
