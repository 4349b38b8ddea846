import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { arch, availableParallelism, cpus, release, totalmem } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../../build/paths';
import { TOOLS_PATH } from '../../build/setup/cache';
import { KUBERNETES_VERSION } from '../../build/setup/requirements';
import type { Result } from './result';

export const DOCS = join(ROOT, 'docs');
export const SAVED = join(DOCS, 'performance.json');

export interface Hardware {
  readonly processor: string;
  readonly cores: number;
  readonly memoryGib: number;
  readonly software: string;
}

export type Results = Readonly<Record<string, Result & { readonly measuredAt: string }>>;

export interface Saved {
  readonly hardware: Hardware;
  readonly rows: Results;
}

export function thisHardware(): Hardware {
  const version = (program: string): string =>
    execFileSync(program, ['--version'], { env: { PATH: TOOLS_PATH }, encoding: 'utf8' }).trim();
  return {
    processor: `${cpus()[0]?.model ?? 'unknown'} (${arch()})`,
    cores: availableParallelism(),
    memoryGib: Math.round(totalmem() / 2 ** 30),
    software: [
      `Linux ${release()}`,
      `Node ${process.versions.node}`,
      `Kubernetes ${KUBERNETES_VERSION}`,
      version('nft').replace(/ \(.*/, ''),
      version('iptables'),
    ].join(', '),
  };
}

export function readSaved(): Saved | undefined {
  try {
    return existsSync(SAVED) ? (JSON.parse(readFileSync(SAVED, 'utf8')) as Saved) : undefined;
  } catch (cause) {
    throw new Error(`read ${SAVED}`, { cause });
  }
}
