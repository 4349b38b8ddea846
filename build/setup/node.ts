/**
 * The Node that the executable embeds. A distribution's won't do: it is a launcher for libnode.so, or at least
 * needs that distribution's OpenSSL, libuv and ICU, which neither the image nor a cluster's nodes have.
 */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isSupportedNode } from './node-versions';
import { CACHE } from './cache';
import { downloadChecked } from './download';
import { execute, findAll, say, SYSTEM_PATH } from './programs';

export interface NodeProgram {
  readonly file: string;
  /** Such as `v24.1.0`. */
  readonly version: string;
}

export interface NodeSources {
  readonly running: NodeProgram;
  readonly path: string;
  /** The root of the Node project's downloads, or of a mirror. */
  readonly downloads: string;
  readonly cache: string;
}

const USUAL_SOURCES: NodeSources = {
  running: { file: process.execPath, version: process.version },
  path: SYSTEM_PATH,
  downloads: process.env.BYWAY_NODE_MIRROR ?? 'https://nodejs.org/dist',
  cache: CACHE,
};

/** The running Node if it stands alone, else one on PATH that does, else the project's release of its version. */
export async function embeddableNode(sources: NodeSources = USUAL_SOURCES): Promise<NodeProgram> {
  const { running } = sources;
  const release = `node-${running.version}-linux-${process.arch}`;
  const cached = join(sources.cache, release, 'node');
  for (const file of [running.file, ...findAll('node', sources.path), ...[cached].filter(existsSync)]) {
    try {
      return checkEmbeddable(file);
    } catch {
      continue;
    }
  }
  say(`${running.file} can't be embedded in the executable, so Node's own release will be`);
  try {
    await fetchRelease(`${sources.downloads.replace(/\/+$/, '')}/${running.version}`, release, cached);
    return checkEmbeddable(cached);
  } catch (cause) {
    const otherWays = 'set BYWAY_NODE_MIRROR, or put a Node from nodejs.org anywhere on PATH';
    throw new Error(`get Node's own release with curl (or ${otherWays})`, { cause });
  }
}

/** Asks the program itself, which may be a version manager's shim for another file. */
function checkEmbeddable(program: string): NodeProgram {
  const question = 'JSON.stringify([process.execPath, process.version, process.config.variables])';
  const answer = execFileSync(program, ['-p', question], {
    encoding: 'utf8',
    stdio: 'pipe',
    timeout: 60_000,
  });
  const [file, version, settings] = JSON.parse(answer) as [string, string, Record<string, unknown>];
  const usesSystemLibraries =
    Object.entries(settings).some(([name, value]) => name.startsWith('node_shared') && value === true) ||
    String(settings.icu_gyp_path).includes('icu-system');
  if (usesSystemLibraries || settings.single_executable_application === false || !isSupportedNode(version))
    throw new Error(`${program} can't be embedded`);
  return { file, version };
}

/** Takes no lock: the program appears whole, by rename. */
async function fetchRelease(url: string, release: string, file: string): Promise<void> {
  mkdirSync(dirname(file), { recursive: true });
  const scratch = mkdtempSync(`${file}.new-`);
  try {
    const archive = join(scratch, 'node.tar.gz');
    await downloadChecked(`${url}/${release}.tar.gz`, `${url}/SHASUMS256.txt`, archive);
    await execute(['tar', '-xzf', archive, '--no-same-owner', '-C', scratch, `${release}/bin/node`]);
    renameSync(join(scratch, release, 'bin/node'), file);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
