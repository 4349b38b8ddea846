import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { CNI_PLUGINS } from '../../build/setup/requirements';
import { DEFAULT_STATE_DIR } from '../../src/model/api/names';
import { StateLayout } from '../../src/state/layout';
import type { StoredRecord } from '../../src/state/record-format';
import { readAllRecords } from '../../src/state/records';
import * as plan from './addresses';
import { createCgroups, delegate, inCgroups } from './cgroups';
import type { Argv } from './command';
import { type ControlPlane, flags } from './control-plane';
import { Daemon } from './daemon';
import { Host } from './host';
import { testImageArchive } from './image';
import * as config from './node-config';

export const NODE_INDEXES = [1, 2];

/** A node with its own containerd and kubelet: `eth0` on the cluster's bridge, `data0` on the data bridge. */
export class ClusterNode extends Host {
  readonly containerd = new Daemon(this, 'containerd');
  readonly kubelet = new Daemon(this, 'kubelet');
  readonly kubeProxy = new Daemon(this, 'kube-proxy');

  constructor(
    readonly controlPlane: ControlPlane,
    readonly index: number,
  ) {
    super(controlPlane.site, `n${index}`);
  }

  get addresses(): string[] {
    return plan.nodeNetworks(this.index).map(({ address }) => address);
  }

  /** Starts containerd and the kubelet. After `kill` this is a reboot: the node's files are still there. */
  async boot(): Promise<void> {
    const isNew = !fs.existsSync(this.directory);
    const cgroups = createCgroups(this.site.directory, `${this.name}-${randomBytes(2).toString('hex')}`);
    await this.powerOn(cgroups, ['node']);
    fs.writeFileSync(this.#file('cgroups.json'), JSON.stringify(delegate(cgroups)));
    await this.#connect();
    if (isNew) await this.#configure();

    await this.containerd.start(['containerd', '--config', this.#file('containerd.toml')]);
    await this.containerd.waitUntil(() => fs.existsSync(this.path('/run/containerd/containerd.sock')));
    if (isNew) await this.importImage(testImageArchive(this.site.directory));
    const kubeconfig = this.controlPlane.pki.kubeconfig(this.name);
    const settings = { kubeconfig, config: this.#file('kubelet.json'), 'node-ip': this.addresses.join() };
    await this.kubelet.start(['kubelet', ...flags(settings)]);
  }

  /** Imports an OCI archive. */
  async importImage(archive: string): Promise<void> {
    await this.run(['ctr', '--namespace', 'k8s.io', 'images', 'import', archive]);
  }

  /** Replaces one of the node's files by rename. */
  writeFile(path: string, content: string): void {
    fs.writeFileSync(this.path(`${path}.new`), content);
    fs.renameSync(this.path(`${path}.new`), this.path(path));
  }

  /** What is in Byway's state directory. */
  records(): StoredRecord[] {
    return readAllRecords(new StateLayout(this.path(DEFAULT_STATE_DIR))).records;
  }

  /** Silently loses all that the control plane sends to this node and its pods. */
  cutFromApi(): Promise<void> {
    return this.#blackhole('add');
  }

  reconnectToApi(): Promise<void> {
    return this.#blackhole('delete');
  }

  /** Daemons also join the node's cgroups, which is too slow to do for every command. */
  override enterAsDaemon(argv: Argv): string[] {
    const cgroups = JSON.parse(fs.readFileSync(this.#file('cgroups.json'), 'utf8'));
    return inCgroups(cgroups, ['nsenter', '-t', this.pid, '--cgroup', ...this.enter(argv)]);
  }

  #blackhole(verb: string): Promise<void> {
    const { address, pods } = plan.nodeNetworks(this.index)[0]!;
    return this.site.ip(...[address, pods].map((target) => `rule ${verb} to ${target} blackhole`));
  }

  async #connect(): Promise<void> {
    const own = plan.nodeNetworks(this.index);
    const route = ({ pods, address }: (typeof own)[number]): string => `route replace ${pods} via ${address}`;
    const prefixes = own.map(({ address, prefix }) => `${address}/${prefix}`);
    await this.plugIn(plan.CLUSTER_BRIDGE, 'eth0', prefixes);
    await this.plugIn(plan.DATA_BRIDGE, 'data0');
    await this.forward();
    const peers = NODE_INDEXES.filter((index) => index !== this.index).flatMap(plan.nodeNetworks);
    // There is no default route, and kube-proxy's rules see only a packet that has a route.
    await this.ip(...plan.SERVICE_CIDRS.map((cidr) => `route add ${cidr} dev eth0`), ...peers.map(route));
    await this.site.ip(route(own[0]!));
  }

  async #configure(): Promise<void> {
    const { pki } = this.controlPlane;
    const subject = `/O=system:nodes/CN=system:node:${this.name}`;
    const keys = await pki.issue(this.name, subject, [`IP:${this.addresses[0]}`]);
    pki.writeKubeconfig(this.name, plan.API_URL, keys);
    fs.writeFileSync(this.#file('kubelet.json'), JSON.stringify(config.kubeletConfig(pki.authority, keys)));
    fs.writeFileSync(this.#file('containerd.toml'), config.CONTAINERD_CONFIG);

    for (const path of [config.CNI_BIN_DIR, config.CNI_CONF_DIR, config.STATIC_POD_DIR])
      fs.mkdirSync(this.path(path), { recursive: true });
    for (const plugin of fs.readdirSync(CNI_PLUGINS)) {
      fs.symlinkSync(join(CNI_PLUGINS, plugin), this.path(join(config.CNI_BIN_DIR, plugin)));
    }
    this.writeFile(config.PRIMARY_CONFLIST, JSON.stringify(config.primaryConflist(this.index)));
  }

  #file(name: string): string {
    return join(this.directory, name);
  }
}
