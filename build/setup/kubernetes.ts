import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describeError } from '../../src/model/errors';
import { fromCondaForge } from './conda';
import { downloadChecked } from './download';
import { findAll, locate, type Programs, SYSTEM_PATH } from './programs';
import { KUBERNETES_PROGRAMS, KUBERNETES_VERSION } from './requirements';

export interface Sources {
  path: string;
  /** The root of the Kubernetes project's downloads, or of a mirror. */
  downloads: string;
}

const USUAL_SOURCES = {
  path: SYSTEM_PATH,
  downloads: process.env.BYWAY_KUBERNETES_MIRROR ?? 'https://dl.k8s.io',
};

/** The name that Go and container images give this machine's architecture. */
export const GO_ARCH = process.arch === 'x64' ? 'amd64' : process.arch;

/** Finds Kubernetes at the pinned version: on PATH, else at conda-forge, else in the project's downloads. */
export async function obtainKubernetes(
  directory: string,
  sources: Sources = USUAL_SOURCES,
): Promise<Programs> {
  const packages = ['server', 'node', 'client'].map((part) => `kubernetes-${part}=${KUBERNETES_VERSION}`);
  const ways = [
    () => fromPath(sources.path),
    () => fromCondaForge(packages, KUBERNETES_PROGRAMS, directory, sources.path),
    () => fromRelease(sources.downloads, directory),
  ];
  const failures: string[] = [];
  for (const way of ways) {
    try {
      return await way();
    } catch (error) {
      failures.push(describeError(error));
    }
  }
  throw new Error(failures.join('; '));
}

function fromPath(path: string): Programs {
  return Object.fromEntries(
    KUBERNETES_PROGRAMS.map((name) => {
      const args = name === 'kubectl' ? ['version', '--client'] : ['--version'];
      const file = findAll(name, path).find((candidate) => {
        const { output } = spawnSync(candidate, args, { encoding: 'utf8', timeout: 30_000 });
        return /v(\d+\.\d+\.\d+)/.exec(String(output))?.[1] === KUBERNETES_VERSION;
      });
      if (file === undefined) throw new Error(`no ${name} ${KUBERNETES_VERSION} is on PATH`);
      return [name, file];
    }),
  );
}

async function fromRelease(downloads: string, directory: string): Promise<Programs> {
  for (const name of KUBERNETES_PROGRAMS) {
    const url = `${downloads}/release/v${KUBERNETES_VERSION}/bin/linux/${GO_ARCH}/${name}`;
    const file = join(directory, name);
    await downloadChecked(url, `${url}.sha256`, file);
    chmodSync(file, 0o755);
  }
  return locate(KUBERNETES_PROGRAMS, directory);
}
