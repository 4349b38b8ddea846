import { copyFileSync } from 'node:fs';
import { EXECUTABLE } from '../../build/paths';
import { SYSTEM_NAMESPACE } from '../../src/model/api/names';
import { DATA_BRIDGE, nodeNetworks, SERVICE_CIDRS } from '../../test/lab/addresses';
import { applyAccess, ATTACHMENTS, BywayDaemon } from '../../test/lab/byway';
import { type ControlPlane, flags, startControlPlane } from '../../test/lab/control-plane';
import { Daemon } from '../../test/lab/daemon';
import { Host } from '../../test/lab/host';
import { attachment, BACKEND_PORT, NETWORK } from '../../test/lab/manifests';
import { progress } from '../progress';
import { inParallel } from '../repeat';
import { processorMsOf, untilIdle } from './accounting';
import { MACVLAN } from './cni';
import { Meter } from './meter';
import * as work from './workload';

/** One side's cluster: a control plane, its endpoint controller, the Services, and a host that is every backend. */
export class BenchCluster {
  /** Byway's side only. */
  readonly controller: BywayDaemon;
  readonly #backend: Host;
  #filled = { services: 0, endpoints: 0 };

  private constructor(
    readonly side: work.Side,
    readonly api: ControlPlane,
    readonly meterPath: string,
  ) {
    this.controller = new BywayDaemon(api.site, 'controller', [EXECUTABLE, 'controller']);
    this.#backend = new Host(api.site, 'backend');
  }

  static async start(side: work.Side): Promise<BenchCluster> {
    const api = await startControlPlane();
    const cluster = new BenchCluster(side, api, await Meter.compile(api.directory));
    await cluster.addNode(1);
    await cluster.#startBackend();
    await (side === 'byway' ? cluster.#startByway() : cluster.#startKubernetes());
    return cluster;
  }

  /** Runs `body` on a cluster of Byway's that no other experiment sees. */
  static async use<T>(body: (cluster: BenchCluster) => Promise<T>): Promise<T> {
    const cluster = await BenchCluster.start('byway');
    return body(cluster).finally(() => cluster.api.stop());
  }

  /** The object alone. */
  async addNode(index: number): Promise<void> {
    const addresses = [{ type: 'InternalIP', address: nodeNetworks(index)[0]?.address }];
    const node = { metadata: { name: work.nodeName(index) }, status: { addresses } };
    await this.api.request('POST', '/api/v1/nodes', node);
  }

  /** Makes, rewrites and deletes Services and slices until there are just those of this scale. */
  async fill(scale: work.Scale): Promise<void> {
    const { api, side } = this;
    const had = this.#filled;
    if (had.services === scale.services && had.endpoints === scale.endpoints) return;
    const most = Math.max(had.services, scale.services);
    await inParallel(work.range(most), 16, async (index) => {
      progress(`writing Service ${index + 1} of ${most}`);
      const name = work.serviceName(index);
      if (index >= scale.services) {
        for (const path of [work.SERVICES, work.SLICES]) await api.request('DELETE', `${path}/${name}`);
      } else if (index >= had.services) {
        await api.request('POST', work.SERVICES, work.numberedService(side, index));
        await api.request('POST', work.SLICES, work.sliceObject(index, scale));
      } else if (had.endpoints !== scale.endpoints) await this.writeSlice(index, scale);
    });
    this.#filled = scale;
    progress('waiting for the controller to catch up');
    await untilIdle(() => processorMsOf(api.apiServer.procPath), 500, 120_000);
  }

  async writeSlice(index: number, scale: work.Scale, moved = false): Promise<void> {
    const path = `${work.SLICES}/${work.serviceName(index)}`;
    await this.api.request('PUT', path, work.sliceObject(index, scale, moved));
  }

  /** On all Services. */
  async setAffinity(isOn: boolean): Promise<void> {
    const spec = isOn
      ? { sessionAffinity: 'ClientIP' }
      : { sessionAffinity: 'None', sessionAffinityConfig: null };
    await inParallel(work.range(this.#filled.services), 16, (index) =>
      this.api.request('PATCH', `${work.SERVICES}/${work.serviceName(index)}`, { spec }),
    );
    await untilIdle(() => processorMsOf(this.api.apiServer.procPath), 500, 120_000);
  }

  async deletePods(node: string): Promise<void> {
    await this.api.request('DELETE', `${work.PODS}?gracePeriodSeconds=0&fieldSelector=spec.nodeName=${node}`);
  }

  /** Has every backend answer at this port. */
  serve(port: number): Promise<void> {
    return this.runOnBackend(`meter-${port}`, [this.meterPath, 'serve', `${port}`]);
  }

  runOnBackend(name: string, argv: readonly string[]): Promise<void> {
    return new Daemon(this.#backend, name).start(argv);
  }

  async #startBackend(): Promise<void> {
    const { site } = this.api;
    await site.ip(`link add ${DATA_BRIDGE} up type bridge mcast_snooping 0`);
    const host = this.#backend;
    await host.powerOn();
    await host.plugIn(DATA_BRIDGE, 'eth0', [`${work.Link.backend}/${work.Link.prefix}`]);
    // It also takes the ClusterIPs, so that a connection which nothing translated is refused at once.
    const own = [work.Link.endpoints, ...SERVICE_CIDRS.slice(0, 1)].map(
      (cidr) => `route add local ${cidr} dev lo`,
    );
    await host.ip(...own, `route add ${work.PRIMARY_SUBNET} via ${work.Link.node(1)}`);
    await this.serve(BACKEND_PORT);
  }

  async #startByway(): Promise<void> {
    const { api, controller } = this;
    await applyAccess(api);
    copyFileSync(
      await api.kubeconfigFor(SYSTEM_NAMESPACE, 'byway-controller', { inside: true }),
      controller.kubeconfig,
    );
    await controller.run();
    await controller.waitUntil(() => api.get(ATTACHMENTS));
    await api.apply([attachment(NETWORK, MACVLAN) as object], 'default');
  }

  async #startKubernetes(): Promise<void> {
    const name = 'kube-controller-manager';
    const settings = flags({
      kubeconfig: this.api.pki.kubeconfig('inside'),
      'leader-elect': false,
      'secure-port': 0,
      // As kubeadm runs it, and as Byway's controller runs.
      'use-service-account-credentials': true,
      // Alone and unthrottled, which is its best.
      controllers: 'endpointslice-controller',
      'kube-api-qps': 1000,
      'kube-api-burst': 1000,
    });
    const daemon = new Daemon(this.api.site, name);
    await daemon.start([name, ...settings]);
    await daemon.waitUntil(() => /Caches are synced.*endpoint_slice/.test(daemon.logs()));
  }
}
