import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Annotation } from '../../src/model/api/names';
import { eventually } from '../support/eventually';
import type { Json } from './api';
import { type Argv, run, type RunOptions } from './command';
import type { ClusterNode } from './node';

const BUNDLES = '/run/containerd/io.containerd.runtime.v2.task/k8s.io';

/** A pod whose sandbox is running. `object` is as the API server had it when the handle was made. */
export class Pod {
  readonly name: string;
  readonly netnsOnNode: string;

  constructor(
    readonly node: ClusterNode,
    readonly object: Json,
  ) {
    this.name = object.metadata.name;
    this.netnsOnNode = findNetns(node, object.metadata.uid);
  }

  /** Its network namespace, for the test process to open. */
  get netns(): string {
    return this.node.path(this.netnsOnNode);
  }

  get probe(): string {
    return this.node.probe;
  }

  get networkStatus(): Json[] {
    return JSON.parse(this.object.metadata.annotations?.[Annotation.NetworkStatus] ?? '[]');
  }

  /** The command that runs one of the node's programs in the pod's network. */
  enter(argv: Argv): string[] {
    return this.node.enter(['nsenter', `--net=${this.netnsOnNode}`, '--', ...argv]);
  }

  /** Runs one of the node's programs, such as `ip` or `nft`, in the pod's network. Takes milliseconds. */
  run(argv: Argv, options?: RunOptions): Promise<string> {
    return run(this.enter(argv), options);
  }

  /** Runs a program in the pod's container, through the kubelet. */
  exec(argv: Argv): Promise<string> {
    return this.node.controlPlane.kubectl([
      'exec',
      '-n',
      this.object.metadata.namespace,
      this.name,
      '--',
      ...argv,
    ]);
  }

  logs(container: string = this.object.spec.containers[0].name): Promise<string> {
    const { namespace } = this.object.metadata;
    return this.node.controlPlane.get(
      `/api/v1/namespaces/${namespace}/pods/${this.name}/log?container=${container}`,
    );
  }

  /** Kills its sandbox through the runtime, and waits until Byway has set up the kubelet's next one. */
  async remakeSandbox(): Promise<Pod> {
    const sandboxes = (): string[] =>
      this.node
        .records()
        .filter(({ pod, phase }) => pod?.uid === this.object.metadata.uid && phase === 'ready')
        .map(({ containerId }) => containerId);
    const [old] = sandboxes();
    await this.node.run(['ctr', '--namespace', 'k8s.io', 'tasks', 'kill', '--signal', 'KILL', old!]);
    return eventually(() => {
      const next = new Pod(this.node, this.object);
      return sandboxes().some((id) => id !== old) && next.netnsOnNode !== this.netnsOnNode && next;
    });
  }

  async links(): Promise<string[]> {
    return JSON.parse(await this.run(['ip', '-json', 'link'])).map(({ ifname }: Json) => ifname);
  }

  /** An interface's global address, as the kernel has it. */
  async address(device = 'net1', family: 4 | 6 = 4): Promise<string> {
    const shown = await this.run([
      'ip',
      `-${family}`,
      '-oneline',
      'address',
      'show',
      device,
      'scope',
      'global',
    ]);
    const address = /inet6? ([^/]+)/.exec(shown)?.[1];
    if (address === undefined) throw new Error(`${this.name} has no IPv${family} address on ${device}`);
    return address;
  }
}

function findNetns(node: ClusterNode, uid: string): string {
  for (const id of readdirSync(node.path(BUNDLES))) {
    const { annotations, linux } = readBundle(node.path(join(BUNDLES, id, 'config.json')));
    if (!annotations?.['io.kubernetes.cri.sandbox-log-directory']?.endsWith(`_${uid}`)) continue;
    const network = linux.namespaces.find(({ type }: Json) => type === 'network');
    // containerd says /var/run, a link that leads out of the node when the test process follows it.
    return network ? join('/run/netns', basename(network.path)) : '/proc/1/ns/net';
  }
  throw new Error(`${node.name} has no sandbox for pod ${uid}`);
}

/** Other pods' bundles come and go meanwhile. */
function readBundle(file: string): Json {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return {};
  }
}
