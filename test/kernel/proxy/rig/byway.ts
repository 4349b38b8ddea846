import { join } from 'node:path';
import { Annotation, Label, PROXY_NAME } from '../../../../src/model/api/names';
import { FAMILIES } from '../../../../src/model/net/address';
import type { DataplaneName } from '../../../../src/proxy/dataplane';
import { readTopology } from '../../../../src/proxy/links/topology';
import { assertApplied, Programmer } from '../../../../src/proxy/programmer';
import { purgeStaleFlows, strandsFlows } from '../../../../src/proxy/routes/stale-flows';
import { dataplaneNamed } from '../../../../src/proxy/select-dataplane';
import { readSlice } from '../../../../src/proxy/services/endpoint-slices';
import { readServiceSpec, resolveService } from '../../../../src/proxy/services/resolve';
import { checkSandbox } from '../../../../src/sandbox/check';
import { program } from '../../../../src/sandbox/program';
import { FileLock } from '../../../../src/state/file-lock';
import { LockFileStore } from '../../../../src/state/lock-file-store';
import type { Json } from '../../../lab/api';
import { Namespace } from './namespace';
import { Network } from './network';
import { NODE, type Proxy } from './objects';
import { TestPolicies } from './policies';
import { scratchDirectory } from './programs';

/** A node's Services and pods, kept by the agent's own resolver and programmer. */
export class BywayNode implements Proxy {
  readonly #objects = new Map<string, Json>();
  #services = new Map<string, Json[]>();
  pods: Pod[] = [];
  policy: TestPolicies;

  private constructor(
    readonly dataplane: DataplaneName,
    readonly primary: Network,
    /** Where a Service is that names no network. */
    readonly secondary: Network,
  ) {
    this.policy = new TestPolicies(secondary.name);
  }

  static async create(dataplane: DataplaneName) {
    const [primary, secondary] = await Promise.all([Network.create(44), Network.create(11)]);
    return new BywayNode(dataplane, primary, secondary);
  }

  /** Attachments that a PodNetwork joins, each with its name. */
  groups: Json = {};
  /** Each Service's places on balancers, by its name. */
  outside: Json = {};
  returnGateways: Json[] = [];

  networkOf = (attachment: string) => this.groups[attachment] ?? attachment;
  servicesOn = (network: string) => this.#services.get(network) ?? [];
  isDmz = (namespace: string) => namespace === 'dmz';
  returnGatewaysOf = () => this.returnGateways;
  gatewayConfigOf = () => undefined;

  /** What the plugin would read of it. */
  get snapshot(): Json {
    return { ...this, node: { backend: this.dataplane } };
  }

  /** A pod with only its `eth0`, by which its default routes lead. */
  async barePod(kubernetesNamespace = 'default') {
    const namespace = await Namespace.create();
    const eth0 = await this.primary.plug(namespace, 'eth0');
    await namespace.ip(...FAMILIES.map((family) => `route add default via ${this.primary.router(family)}`));
    const pod = new Pod(this, namespace, eth0, kubernetesNamespace);
    await pod.useDataplane(this.dataplane);
    this.pods.push(pod);
    return pod;
  }

  /** A pod with `net1` on the secondary network, and its Services. */
  async pod(kubernetesNamespace?: string) {
    const pod = await this.barePod(kubernetesNamespace);
    await pod.attach(this.secondary, 'net1');
    await pod.sync();
    return pod;
  }

  publish(...objects: Json[]) {
    for (const object of objects) this.#objects.set(keyOf(object), this.#optIn(object));
    return this.#sync();
  }

  withdraw(...objects: Json[]) {
    for (const object of objects) this.#objects.delete(keyOf(object));
    return this.#sync();
  }

  /** Forgets all pods and Services. */
  async reset() {
    this.#objects.clear();
    this.#services.clear();
    this.policy = new TestPolicies(this.secondary.name);
    [this.groups, this.outside, this.returnGateways] = [{}, {}, []];
    await Promise.all(this.pods.splice(0).map((pod) => pod.close()));
  }

  #optIn(object: Json) {
    if (object.kind !== 'Service') return object;
    const labels = { [Label.ProxyName]: PROXY_NAME, ...object.metadata.labels };
    const annotations = { [Annotation.ServiceNetwork]: this.secondary.name, ...object.metadata.annotations };
    return { ...object, metadata: { ...object.metadata, labels, annotations } };
  }

  async #sync() {
    const ofKind = (wanted: string) => [...this.#objects.values()].filter(({ kind }) => kind === wanted);
    const slices = ofKind('EndpointSlice').flatMap((slice) => readSlice(slice) ?? []);
    const previous = [...this.#services.values()].flat();
    this.#services = new Map();
    for (const spec of ofKind('Service').flatMap((service) => readServiceSpec(service) ?? [])) {
      const own = slices.filter(({ service }) => service === `${spec.namespace}/${spec.name}`);
      const network = this.networkOf(spec.attachment);
      const service = resolveService(
        spec,
        own,
        NODE,
        previous.find(({ name }) => name === spec.name),
      );
      this.#services.set(network, [
        ...this.servicesOn(network),
        { ...service, outside: this.outside[spec.name] },
      ]);
    }
    await Promise.all(this.pods.map((pod) => pod.sync()));
  }
}

function keyOf({ kind, metadata }: Json) {
  return `${kind} ${metadata.namespace} ${metadata.name}`;
}

export class Pod {
  readonly lock = FileLock.tryTake(join(scratchDirectory(), 'lock'))!;
  readonly links: Json[] = [];
  /** The addresses of each secondary link. */
  readonly addresses: Json = {};
  /** How the last plan was applied. */
  how?: string;
  bySection: Json = {};
  #programmer!: Programmer;

  constructor(
    private readonly node: BywayNode,
    readonly namespace: Namespace,
    readonly eth0: Json,
    private readonly kubernetesNamespace: string,
  ) {}

  get records(): Json[] {
    return [{ phase: 'ready', pod: { namespace: this.kubernetesNamespace, name: 'pod' }, links: this.links }];
  }

  get locked() {
    return { netns: this.namespace.netns, store: new LockFileStore(this.lock) };
  }

  /** As when the agent starts anew. */
  async useDataplane(name: DataplaneName) {
    this.#programmer = new Programmer(await dataplaneNamed(name));
  }

  async attach(network: Network, ifname: string, { families = FAMILIES, gateways = [] as string[] } = {}) {
    this.addresses[ifname] = await network.plug(this.namespace, ifname, families);
    this.links.push({ attachment: network.name, ifname, gateways });
  }

  /** Reads the links again, and applies the node's Services. */
  async sync() {
    const { netns } = this.namespace;
    const inputs = { records: this.records, links: readTopology(netns), view: this.node };
    const result = await program(this.#programmer, this.locked, inputs);
    assertApplied(result);
    const { how, bySection, before, sections } = result;
    [this.how, this.bySection] = [how, bySection];
    if (strandsFlows(before, sections)) await purgeStaleFlows(netns, () => sections);
  }

  /** As an agent's audit. `whileListing` runs between its list of connections and what it takes out. */
  async repair(whileListing = async () => {}) {
    const repaired = await this.#programmer.repair(this.locked);
    if (this.#programmer.hasRetired)
      await this.#programmer.releaseRetired(this.namespace.netns, (work) =>
        whileListing().then(() => work(this.locked)),
      );
    return repaired;
  }

  async check() {
    const { netns, store } = this.locked;
    return (await checkSandbox(netns, store, this.records, this.node.snapshot)).broken;
  }

  close() {
    this.lock.release();
    return this.namespace.close();
  }
}
