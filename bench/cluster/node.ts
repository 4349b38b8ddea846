import { existsSync, rmSync } from 'node:fs';
import { DEFAULT_STATE_DIR } from '../../src/model/api/names';
import { StateLayout } from '../../src/state/layout';
import * as plan from '../../test/lab/addresses';
import { inCgroups } from '../../test/lab/cgroups';
import type { Argv } from '../../test/lab/command';
import { Daemon } from '../../test/lab/daemon';
import { Host } from '../../test/lab/host';
import { Accounting } from './accounting';
import { Meter } from './meter';
import { commandOf, type Proxy } from './proxies';
import type { BenchCluster } from './cluster';
import { Link, nodeName } from './workload';

/** A node without a kubelet, and with one proxy. */
export class BenchNode extends Host {
  readonly daemon = new Daemon(this, 'proxy');
  readonly accounting: Accounting;
  readonly meter: Meter;

  private constructor(
    readonly cluster: BenchCluster,
    readonly proxy: Proxy,
    private readonly command: Argv,
    private readonly index: number,
  ) {
    super(cluster.api.site, nodeName(index));
    this.accounting = new Accounting(cluster.api.directory);
    this.meter = new Meter(this, cluster.meterPath);
  }

  /** Runs `body` on a new node, with no rule, state or pod, whose proxy has yet to start. */
  static async use<T>(
    cluster: BenchCluster,
    proxy: Proxy,
    body: (node: BenchNode) => Promise<T>,
    index = 1,
  ): Promise<T> {
    const node = new BenchNode(cluster, proxy, await commandOf(proxy, cluster, nodeName(index)), index);
    try {
      await node.#boot();
      return await body(node);
    } catch (cause) {
      throw new Error(`measure ${proxy.name}, whose log ends:\n${node.daemon.logs().slice(-1500)}`, {
        cause,
      });
    } finally {
      await node.kill();
      rmSync(node.directory, { recursive: true, force: true });
      await cluster.deletePods(node.name);
    }
  }

  /** Brings the proxy's executable into the page cache. */
  async warmProxy(): Promise<void> {
    await this.run([...this.command, '--help']);
  }

  startProxy(): Promise<void> {
    return this.daemon.start(this.command);
  }

  /** Starts the proxy, and waits until pods may be added. */
  async runProxy(): Promise<void> {
    await this.startProxy();
    const { agentSocket } = new StateLayout(this.path(DEFAULT_STATE_DIR));
    if (this.proxy.side === 'byway') await this.daemon.waitUntil(() => existsSync(agentSocket));
  }

  override enterAsDaemon(argv: Argv): string[] {
    return inCgroups(this.accounting.cgroups, this.enter(argv));
  }

  async #boot(): Promise<void> {
    await this.powerOn([], ['node']);
    const own = plan.nodeNetworks(this.index).slice(0, 1);
    await this.plugIn(
      plan.CLUSTER_BRIDGE,
      'eth0',
      own.map(({ address, prefix }) => `${address}/${prefix}`),
    );
    await this.plugIn(plan.DATA_BRIDGE, 'data0', [`${Link.node(this.index)}/${Link.prefix}`]);
    await this.forward();
    await this.ip(`route add default via ${Link.backend}`);
  }
}
