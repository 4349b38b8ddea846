import { execFile } from 'node:child_process';
import { basename, dirname, join } from 'node:path';
import type { Netns } from '../../linux/netns';
import { findPrograms, SYSTEM_PATH } from '../../linux/search-path';
import type { Family } from '../../model/net/address';

export type Flavour = 'nft' | 'legacy';

/** The paths of one family's programs, in one flavour. */
export interface Tools {
  readonly restore: string;
  readonly save: string;
}

const STEM = { IPv4: 'iptables', IPv6: 'ip6tables' } as const;
const TIMEOUT_MS = 60_000;
const LOCK_WAIT_SECONDS = 10;
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** Prefers programs that carry the flavour's name. Plain ones are asked which flavour they are. */
export async function findTools(netns: Netns, flavour: Flavour, family: Family): Promise<Tools | undefined> {
  const [named] = pairs(`${STEM[family]}-${flavour}`);
  if (named) return named;
  for (const tools of pairs(STEM[family])) {
    // One that can't even say so is of no use in either flavour.
    const version = await run(netns, tools.restore, ['--version']).catch(() => '');
    if (/ v\d/.test(version) && version.includes('nf_tables') === (flavour === 'nft')) return tools;
  }
  return undefined;
}

export function missingTools(flavour: Flavour, family: Family): Error {
  const stem = `${STEM[family]}-${flavour}`;
  return new Error(`${stem}-restore and ${stem}-save are neither on PATH nor in an sbin directory`);
}

/** Names no table: the legacy flavour would create it. */
export function save(netns: Netns, tools: Tools): Promise<string> {
  return run(netns, tools.save, []);
}

export async function restore(netns: Netns, tools: Tools, script: string): Promise<void> {
  await run(netns, tools.restore, ['--noflush', `--wait=${LOCK_WAIT_SECONDS}`], script);
}

function pairs(stem: string): Tools[] {
  const saves = findPrograms(`${stem}-save`);
  return findPrograms(`${stem}-restore`)
    .map((path) => ({ restore: path, save: join(dirname(path), `${stem}-save`) }))
    .filter((tools) => saves.includes(tools.save));
}

function run(netns: Netns, program: string, args: readonly string[], input = ''): Promise<string> {
  // The legacy flavour's lock is the host's by default, and pods would queue behind kube-proxy and one
  // another. A namespace's own file can be locked too, and leaves nothing to clean up.
  const lock = netns.isOwn ? {} : { XTABLES_LOCKFILE: '/proc/self/ns/net' };
  const options = {
    env: { PATH: SYSTEM_PATH, LC_ALL: 'C', ...lock },
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
    maxBuffer: MAX_OUTPUT_BYTES,
  } as const;
  return new Promise((resolve, reject) => {
    const child = netns.inside(() =>
      execFile(program, args, options, (error, stdout, stderr) => {
        const reason = error?.killed
          ? `no end after ${TIMEOUT_MS / 1000} s`
          : stderr.trim() || error?.message;
        if (error === null) resolve(stdout);
        else reject(new Error(`run ${basename(program)}: ${reason?.replace(/\s+/g, ' ') ?? ''}`));
      }),
    );
    // A program that stops reading has failed, and its exit says why.
    child.stdin?.on('error', () => undefined).end(input);
  });
}
