import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DIST, EXECUTABLE } from '../../build/paths';
import { CNI_PLUGINS } from '../../build/setup/requirements';
import { Annotation } from '../../src/model/api/names';
import { type Argv, run } from '../../test/lab/command';
import { NETWORK, pod } from '../../test/lab/manifests';
import { addressIn, bywayAttaching, type CniResult, MACVLAN, type Plugin, PRIMARY } from './cni';
import type { BenchNode } from './node';
import { networkStatus, PODS } from './workload';

export const BYWAY_ATTACHING = bywayAttaching({ [Annotation.Networks]: NETWORK });

export interface Cost {
  readonly ms: number;
  readonly peakMib: number;
  /** Its children's included. */
  readonly processorMs: number;
}

export interface CallOptions {
  readonly verb?: 'ADD' | 'DEL';
  readonly ifname?: string;
  /** In place of the plugin that the config names. */
  readonly program?: string;
  /** Counts the call's memory, and the kernel's for its rules, as the proxy's. */
  readonly charged?: boolean;
}

export interface PodName {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
}

let serial = 0;

/** A Pod object and a bare network namespace, for which the benchmark is the kubelet and the runtime. */
export class BarePod {
  readonly netns: string;
  readonly #results = new Map<string, CniResult>();

  private constructor(
    readonly node: BenchNode,
    readonly pod: PodName,
  ) {
    this.netns = `/run/netns/${pod.name}`;
  }

  /** One that has its primary network, and nothing else yet. */
  static async create(node: BenchNode): Promise<BarePod> {
    const name = `client-${++serial}`;
    const manifest: unknown = pod(name, { node: node.name });
    const { metadata } = (await node.cluster.api.request('POST', PODS, manifest)) as {
      metadata: PodName;
    };
    return BarePod.start(node, metadata);
  }

  /** The same for a Pod object that exists. */
  static async start(node: BenchNode, object: PodName): Promise<BarePod> {
    const created = new BarePod(node, object);
    await node.run(['sh', '-ec', 'touch $0; unshare --net=$0 ip link set lo up', created.netns]);
    created.#results.set('eth0', JSON.parse(await created.#exec(PRIMARY, {})) as CniResult);
    return created;
  }

  /** A running client of the node's proxy. */
  static async client(node: BenchNode, attaching = BYWAY_ATTACHING): Promise<BarePod> {
    const created = await BarePod.create(node);
    if (node.proxy.side === 'byway') await created.call(attaching, { charged: true });
    await created.reportRunning();
    return created;
  }

  get probe(): string {
    return this.node.probe;
  }

  enter(argv: Argv): string[] {
    return this.node.enter(['nsenter', `--net=${this.netns}`, ...argv]);
  }

  /** Does what Multus would, and returns the annotation that it would write. */
  async attachWithoutByway(): Promise<Record<string, string>> {
    const result = JSON.parse(await this.#exec(MACVLAN, { ifname: 'net1' })) as CniResult;
    this.#results.set('net1', result);
    return networkStatus(this.#primaryAddress, addressIn(result));
  }

  async reportRunning(annotations: Record<string, string> = {}): Promise<void> {
    const status = { phase: 'Running', podIP: this.#primaryAddress, podIPs: [{ ip: this.#primaryAddress }] };
    await this.node.cluster.api.request('PATCH', `${this.#path}/status`, {
      metadata: { annotations },
      status,
    });
  }

  /** Runs a chained plugin, and returns what its process cost from exec to exit. */
  async call(plugin: Plugin, options: CallOptions = {}): Promise<Cost> {
    await this.#exec(plugin, options);
    const [ns, kib, processorNs] = readFileSync(this.node.path(`/run/${this.pod.name}.call`), 'utf8').split(
      ' ',
    );
    return { ms: Number(ns) / 1e6, peakMib: Number(kib) / 1024, processorMs: Number(processorNs) / 1e6 };
  }

  /** Those that the kernel has on the secondary interface, but for link-local ones. */
  async addresses(): Promise<string[]> {
    const show = ['ip', '-netns', this.pod.name, '-oneline', 'address', 'show', 'net1', 'scope', 'global'];
    return (await this.node.run(show)).match(/(?<=inet6? )[^/]+/g) ?? [];
  }

  async remove(): Promise<void> {
    await this.node.run(['sh', '-ec', 'umount -l $0; rm $0', this.netns]);
    await this.node.cluster.api.request('DELETE', `${this.#path}?gracePeriodSeconds=0`);
  }

  get #path(): string {
    return `/api/v1/namespaces/${this.pod.namespace}/pods/${this.pod.name}`;
  }

  get #primaryAddress(): string {
    return addressIn(this.#results.get('eth0') ?? { ips: [] });
  }

  #exec(plugin: Plugin, { verb = 'ADD', ifname = 'eth0', program, charged }: CallOptions): Promise<string> {
    const { node } = this;
    const { namespace, name, uid } = this.pod;
    const path = program ?? (plugin.type === 'byway' ? EXECUTABLE : join(CNI_PLUGINS, plugin.type));
    const argv = [node.meter.path, 'time', `/run/${name}.call`, path];
    return run(charged ? node.enterAsDaemon(argv) : node.enter(argv), {
      input: JSON.stringify({ cniVersion: '1.0.0', ...plugin, prevResult: this.#results.get(ifname) }),
      env: {
        CNI_COMMAND: verb,
        CNI_CONTAINERID: name,
        CNI_NETNS: this.netns,
        CNI_IFNAME: ifname,
        CNI_PATH: `${CNI_PLUGINS}:${DIST}`,
        CNI_ARGS: `IgnoreUnknown=1;K8S_POD_NAMESPACE=${namespace};K8S_POD_NAME=${name};K8S_POD_UID=${uid}`,
      },
    });
  }
}
