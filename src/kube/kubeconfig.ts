// The package's index would load its whole generated API.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { newClusters, newContexts, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { Host } from '../model/host';

export interface KubeconfigFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
}

interface KubeconfigFile {
  readonly clusters?: unknown;
  readonly contexts?: unknown;
  readonly users?: readonly { readonly user?: { readonly tokenFile?: string } }[];
  readonly 'current-context'?: string;
}

/** Finds the cluster as kubectl does: the flag, `KUBECONFIG`, `~/.kube/config`, then the pod's own. */
export async function loadKubeconfig(choice: KubeconfigFlags, env: Host['env']): Promise<KubeConfig> {
  const files = kubeconfigFiles(choice, env);
  if (files.length > 0) return selectContext(await Promise.all(files.map(readKubeconfig)), files, choice);
  if (choice.context !== undefined)
    throw new Error(`found no kubeconfig to take context "${choice.context}" from`);
  if (!env.KUBERNETES_SERVICE_HOST) {
    throw new Error('found no cluster: pass --kubeconfig, set KUBECONFIG or create ~/.kube/config');
  }
  const config = new KubeConfig();
  config.loadFromCluster();
  return config;
}

/** Whether `loadKubeconfig` takes the pod's own credentials. */
export function isInCluster(choice: KubeconfigFlags, env: Host['env']): boolean {
  return kubeconfigFiles(choice, env).length === 0;
}

export async function contextNames(choice: KubeconfigFlags, env: Host['env']): Promise<string[]> {
  const configs = await Promise.all(kubeconfigFiles(choice, env).map(readKubeconfig));
  return [...new Set(configs.flatMap(({ contexts }) => contexts.map(({ name }) => name)))];
}

function kubeconfigFiles({ kubeconfig }: KubeconfigFlags, env: Host['env']): string[] {
  if (kubeconfig) return [kubeconfig];
  const listed = (env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  if (listed.length === 0) return env.HOME ? [join(env.HOME, '.kube/config')].filter(existsSync) : [];
  // Some of a list may be missing. If all are, reading them says so.
  return listed.some(existsSync) ? listed.filter(existsSync) : listed;
}

async function readKubeconfig(path: string): Promise<KubeConfig> {
  const { parse } = await import('yaml');
  try {
    const file = (parse(readFileSync(path, 'utf8'), { prettyErrors: false }) ?? {}) as KubeconfigFile;
    const directory = resolve(dirname(path));
    const config = new KubeConfig();
    config.loadFromOptions({
      clusters: newClusters(file.clusters),
      contexts: newContexts(file.contexts),
      users: newUsers(file.users).map((user, index) =>
        withFiles(user, directory, file.users?.[index]?.user?.tokenFile),
      ),
      currentContext: file['current-context'] ?? '',
    });
    config.makePathsAbsolute(directory);
    return config;
  } catch (cause) {
    throw new Error(`cannot read the kubeconfig ${path}`, { cause });
  }
}

/** The library ignores `tokenFile`, and doesn't look for a credential program beside the kubeconfig. */
function withFiles(user: User, directory: string, tokenFile: string | undefined): User {
  if (tokenFile) {
    const authProvider = { name: 'tokenFile', config: { tokenFile: resolve(directory, tokenFile) } };
    return { ...user, token: undefined, authProvider };
  }
  const exec = user.exec as { command?: string } | null | undefined;
  return exec?.command?.includes('/')
    ? { ...user, exec: { ...exec, command: resolve(directory, exec.command) } }
    : user;
}

/** The first file to give a name or a current context wins. */
function selectContext(configs: KubeConfig[], files: string[], choice: KubeconfigFlags): KubeConfig {
  const source = `the kubeconfig ${files.join(delimiter)}`;
  const name = choice.context ?? configs.find((config) => config.currentContext)?.currentContext;
  if (!name) throw new Error(`${source} has no current context: pass --context`);
  const context = configs.flatMap((config) => config.contexts).find((each) => each.name === name);
  if (!context) throw new Error(`${source} has no context "${name}"`);
  const cluster = configs.flatMap((config) => config.clusters).find((each) => each.name === context.cluster);
  if (!cluster) throw new Error(`${source} has no cluster "${context.cluster}"`);
  const server = cluster.server.includes('://') ? cluster.server : `https://${cluster.server}`;
  if (!URL.canParse(server))
    throw new Error(`${source} gives "${cluster.server}" as the server, which is no URL`);
  const user = configs.flatMap((config) => config.users).find((each) => each.name === context.user);
  if (!user && context.user) throw new Error(`${source} has no user "${context.user}"`);

  // The library applies no TLS setting without a user, and allows plain HTTP only without verification.
  const identity = user ?? { name: 'anonymous' };
  const selected = new KubeConfig();
  selected.loadFromOptions({
    clusters: [{ ...cluster, server, skipTLSVerify: cluster.skipTLSVerify || server.startsWith('http:') }],
    users: [identity],
    contexts: [{ ...context, user: identity.name }],
    currentContext: name,
  });
  return selected;
}
