import { copyFileSync, existsSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as plan from './addresses';
import type { Json } from './api';
import { ControlPlane, flags } from './control-plane';
import { Daemon } from './daemon';
import { startCoreDns } from './dns';
import { Host } from './host';
import { buildTestImage } from './image';
import { ClusterNode, NODE_INDEXES } from './node';
import { Site } from './site';

/** Locked while a cluster with nodes runs, and holds its directory's name. */
const MACHINE_WIDE_LOCK = '/run/byway-lab.lock';

/** Starts a dual-stack cluster of two nodes, without Byway. Waits while another runs on this machine. */
export async function startCluster({ kubeProxy = true } = {}): Promise<Cluster> {
  const cluster = new Cluster(await Site.start(MACHINE_WIDE_LOCK));
  try {
    await cluster.bootAll(kubeProxy);
  } catch (error) {
    await cluster.stop();
    throw error;
  }
  return cluster;
}

/** The cluster that is running on this machine, whoever started it. */
export function findCluster(): Cluster | undefined {
  if (!existsSync(MACHINE_WIDE_LOCK)) return undefined;
  const site = new Site(readFileSync(MACHINE_WIDE_LOCK, 'utf8').trim());
  return site.isUp ? new Cluster(site) : undefined;
}

export class Cluster extends ControlPlane {
  readonly nodes = NODE_INDEXES.map((index) => new ClusterNode(this, index));
  readonly dns = new Daemon(this.site, 'coredns');
  #hadOutage = false;

  async bootAll(kubeProxy: boolean): Promise<void> {
    await Promise.all([
      this.boot({ controllerManager: true, mutatingPolicies: true }),
      buildTestImage(this.directory),
      this.addBridge(plan.DATA_BRIDGE),
    ]);
    await Promise.all([this.startComponent('kube-scheduler'), ...this.nodes.map((node) => node.boot())]);
    if (kubeProxy) await this.#startKubeProxy();
    await this.nodesReady();
  }

  node(name: string): ClusterNode {
    const node = this.nodes.find((candidate) => candidate.name === name);
    if (node === undefined) throw new Error(`there is no node ${name}`);
    return node;
  }

  async nodesReady(): Promise<void> {
    for (const node of this.nodes) {
      await node.kubelet.waitUntil(async () => {
        const object = await this.get(`/api/v1/nodes/${node.name}`);
        return isReady(object) && !object.spec.taints;
      });
    }
  }

  override stopApiServer(): Promise<void> {
    this.#hadOutage = true;
    return super.stopApiServer();
  }

  /**
   * Restarts Kubernetes' own clients of the API server. Their back-off grows over outages that are under two minutes apart.
   * Each then waits up to a minute before it watches again, and as long before it lists.
   */
  async resetBackOffAfterOutage(): Promise<void> {
    if (!this.#hadOutage) return;
    this.#hadOutage = false;
    const clients = [
      ...['kube-controller-manager', 'kube-scheduler'].map((name) => new Daemon(this.site, name)),
      ...this.nodes.flatMap(({ kubelet, kubeProxy }) => [kubelet, kubeProxy]),
    ];
    await Promise.all(clients.filter(({ isRunning }) => isRunning).map((client) => client.restart()));
  }

  async #startKubeProxy(): Promise<void> {
    const keys = await this.pki.issue('kube-proxy', '/CN=system:kube-proxy');
    const settings = flags({
      kubeconfig: this.pki.writeKubeconfig('kube-proxy', plan.API_URL, keys),
      'proxy-mode': 'iptables',
      'cluster-cidr': plan.POD_CIDRS.join(),
      'iptables-min-sync-period': '0s',
      // Otherwise it would set nf_conntrack_max, which is machine-wide.
      'conntrack-max-per-core': 0,
      // Otherwise it would exit where the module nf_conntrack isn't loaded yet.
      'conntrack-tcp-timeout-established': '0s',
      'conntrack-tcp-timeout-close-wait': '0s',
      'oom-score-adj': 0,
    });
    await Promise.all(this.nodes.map((node) => node.kubeProxy.start(['kube-proxy', ...settings])));
  }

  /** The addresses that Byway's IPAM has given out, each with its pods as `namespace/name`. */
  async podAddresses(): Promise<{ address: string; holders: string[]; reservedFor?: Json }[]> {
    const { items } = await this.get('/apis/byway.dev/v1alpha1/podaddresses');
    return items.map(({ spec }: Json) => ({
      address: spec.address.split('/')[0],
      holders: (spec.holders ?? []).map(({ namespace, pod }: Json) => `${namespace}/${pod}`),
      ...(spec.reservedFor && { reservedFor: spec.reservedFor }),
    }));
  }

  startDns(): Promise<void> {
    return startCoreDns(this, this.dns);
  }

  /** Imports an OCI archive on every node. */
  async importImage(archive: string): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.importImage(archive)));
  }

  /** Copies the daemons' logs to a new directory, which outlives the cluster, and returns it. */
  saveLogs(): string {
    const saved = mkdtempSync(join(tmpdir(), 'byway-logs-'));
    for (const machine of [this.site, ...this.nodes].filter(({ directory }) => existsSync(directory))) {
      const prefix = machine instanceof Host ? `${machine.name}-` : '';
      for (const log of readdirSync(machine.directory).filter((file) => file.endsWith('.log'))) {
        copyFileSync(join(machine.directory, log), join(saved, prefix + log));
      }
    }
    return saved;
  }

  /** Adds a link, such as the one behind a router. */
  addBridge(name: string): Promise<void> {
    return this.site.ip(`link add ${name} up type bridge mcast_snooping 0`);
  }

  /** Adds a machine that is outside the cluster, with `eth0` on a bridge. `kill` removes it. */
  async addHost(name: string, addresses: readonly string[], bridge = plan.DATA_BRIDGE): Promise<Host> {
    const host = new Host(this.site, name);
    await host.powerOn();
    await host.plugIn(bridge, 'eth0', addresses);
    return host;
  }
}

/** Of a Node or a Pod. */
export function isReady({ status }: Json): boolean {
  return (status.conditions ?? []).some(
    (condition: Json) => condition.type === 'Ready' && condition.status === 'True',
  );
}
