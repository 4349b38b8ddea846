import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { EXECUTABLE, ROOT } from '../../build/paths';
import { SYSTEM_NAMESPACE } from '../../src/model/api/names';
import type { Api } from './api';
import type { Cluster } from './cluster';
import { Daemon } from './daemon';
import type { Machine } from './machine';
import type { ClusterNode } from './node';
import { CNI_BIN_DIR, PRIMARY_CONFLIST } from './node-config';
import { HIDE_PRIMARY_ADDRESSES } from './workloads';

export const PLUGIN_PATH = join(CNI_BIN_DIR, 'byway');
export const PLUGIN_ENTRY = { type: 'byway', capabilities: { 'io.kubernetes.cri.pod-annotations': true } };

/** Accounts and their rights, but no workload. */
const ACCESS_KINDS =
  /^(Namespace|ServiceAccount|(Cluster)?Role(Binding)?|ValidatingAdmissionPolicy(Binding)?)$/;
export const METRICS_ADDRESS = '127.0.0.1:9464';
export const ATTACHMENTS = '/apis/k8s.cni.cncf.io/v1/network-attachment-definitions';

/** Applies the shipped CRDs, accounts and rights. */
export async function applyAccess(api: Api): Promise<void> {
  await api.kubectl(['apply', '--server-side', '-f', join(ROOT, 'conf/crds')]);
  const shipped = parseAllDocuments(readFileSync(join(ROOT, 'conf/byway.yaml'), 'utf8'));
  await api.apply(
    shipped.map((document) => document.toJS()).filter((object) => ACCESS_KINDS.test(object?.kind)),
  );
}

/** Reads `/metrics`, `/healthz` or `/readyz` of the machine's daemon. */
export function fetchFromDaemon(machine: Machine, path: string): Promise<string> {
  return machine.run(['busybox', 'wget', '-qO-', `http://${METRICS_ADDRESS}${path}`]);
}

/** An agent or the controller, as a plain process. */
export class BywayDaemon extends Daemon {
  constructor(
    machine: Machine,
    name: string,
    private readonly command: readonly string[],
  ) {
    super(machine, name);
  }

  /** Starts it with these flags besides the usual ones, and waits until it is ready. */
  async run(extraFlags: readonly string[] = []): Promise<void> {
    await this.stop();
    await this.start([
      ...this.command,
      '--kubeconfig',
      this.kubeconfig,
      '--metrics-address',
      METRICS_ADDRESS,
      ...extraFlags,
    ]);
    await this.ready();
  }

  ready(): Promise<void> {
    return this.waitUntil(() => this.fetch('/readyz'), { timeoutMs: 60_000 });
  }

  fetch(path: string): Promise<string> {
    return fetchFromDaemon(this.machine, path);
  }

  get kubeconfig(): string {
    return join(this.machine.directory, `${this.name}.kubeconfig`);
  }
}

/** Byway on a cluster as plain processes, under the service accounts and rights that it ships. */
export class BywayProcesses {
  readonly controller: BywayDaemon;
  /** In the order of the cluster's nodes. */
  readonly agents: BywayDaemon[];

  constructor(readonly cluster: Cluster) {
    this.controller = new BywayDaemon(cluster.site, 'controller', [EXECUTABLE, 'controller']);
    this.agents = cluster.nodes.map(
      (node) => new BywayDaemon(node, 'agent', [PLUGIN_PATH, 'agent', '--node-name', node.name]),
    );
  }

  async install(): Promise<void> {
    const { cluster, controller } = this;
    await applyAccess(cluster);
    await cluster.kubectl(['apply', '-f', HIDE_PRIMARY_ADDRESSES]);
    await this.#authorize(controller);
    await controller.run();
    await controller.waitUntil(() => cluster.get(ATTACHMENTS));
    await Promise.all(cluster.nodes.map((node, index) => this.#installOn(node, this.agents[index]!)));
  }

  /** Starts whichever daemons are down, and waits until all are ready. */
  async startAll(): Promise<void> {
    await Promise.all(
      [this.controller, ...this.agents].map((daemon) => daemon.start().then(() => daemon.ready())),
    );
  }

  async #installOn(node: ClusterNode, agent: BywayDaemon): Promise<void> {
    copyFileSync(EXECUTABLE, node.path(PLUGIN_PATH));
    const conflist = JSON.parse(readFileSync(node.path(PRIMARY_CONFLIST), 'utf8'));
    conflist.plugins.push(PLUGIN_ENTRY);
    node.writeFile(PRIMARY_CONFLIST, JSON.stringify(conflist));
    await this.#authorize(agent, node.name);
    await agent.run();
  }

  async #authorize(daemon: BywayDaemon, node?: string): Promise<void> {
    const issued = await this.cluster.kubeconfigFor(SYSTEM_NAMESPACE, `byway-${daemon.name}`, {
      node,
      inside: true,
    });
    copyFileSync(issued, daemon.kubeconfig);
  }
}
