import { join } from 'node:path';
import { IMAGE_ARCHIVE } from '../../build/container-image';
import { ROOT } from '../../build/paths';
import { SYSTEM_NAMESPACE } from '../../src/model/api/names';
import { allowing } from '../support/slowdown';
import type { Cluster } from './cluster';

export const MANIFEST = join(ROOT, 'conf/byway.yaml');
export const HIDE_PRIMARY_ADDRESSES = join(ROOT, 'conf/hide-primary-addresses-v1beta1.yaml');
export const AGENTS = 'daemonset/byway-agent';
export const CONTROLLER = 'deployment/byway-controller';

/** Installs or upgrades Byway as an operator does. The image must have been built. */
export async function installFromImage(
  cluster: Cluster,
  archive = IMAGE_ARCHIVE,
  manifests: readonly string[] = [MANIFEST, HIDE_PRIMARY_ADDRESSES],
): Promise<void> {
  await cluster.importImage(archive);
  await cluster.kubectl(['apply', ...manifests.flatMap((manifest) => ['-f', manifest])]);
  await rolledOut(cluster, AGENTS, CONTROLLER);
  const attachments = 'crd/network-attachment-definitions.k8s.cni.cncf.io';
  for (const state of ['create', 'condition=Established']) {
    await cluster.kubectl(['wait', `--for=${state}`, `--timeout=${allowing(30_000)}ms`, attachments]);
  }
}

/** If one of them doesn't finish its rollout, the error has the pods' Events and logs. */
export async function rolledOut(cluster: Cluster, ...workloads: string[]): Promise<void> {
  const kubectl = (...args: string[]) => cluster.kubectl(['-n', SYSTEM_NAMESPACE, ...args]);
  try {
    await Promise.all(
      workloads.map((workload) => kubectl('rollout', 'status', `--timeout=${allowing(100_000)}ms`, workload)),
    );
  } catch (cause) {
    const events = await kubectl('get', 'events', '--field-selector=type=Warning');
    throw new Error(`Byway's pods are not ready:\n${events}\n${await logsOf(cluster)}`, { cause });
  }
}

/** The recent lines of every pod of Byway's, or of one component's. */
export function logsOf(cluster: Cluster, component?: 'agent' | 'controller'): Promise<string> {
  const selector = component ? `app.kubernetes.io/component=${component}` : 'app.kubernetes.io/name=byway';
  return cluster
    .kubectl(['-n', SYSTEM_NAMESPACE, 'logs', '-l', selector, '--prefix', '--tail=40'])
    .catch(String);
}
