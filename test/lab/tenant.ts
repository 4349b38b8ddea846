import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../support/eventually';
import { type Json, WARNINGS } from './api';
import { type Cluster, isReady } from './cluster';
import { divideRanges, leasesOf } from './host-local';
import { attachment, HOST_LOCAL, NETWORK } from './manifests';
import type { ClusterNode } from './node';
import { Pod } from './pod';
import { StaticPod } from './static-pod';
import type { Question } from './traffic';

type Families = readonly (4 | 6)[];

/** One scenario's namespace, and subnets of the data link that no other uses. */
export class Tenant {
  constructor(
    readonly cluster: Cluster,
    readonly namespace: string,
    private readonly number = 0,
  ) {}

  static async create(cluster: Cluster, label: string): Promise<Tenant> {
    const counter = join(cluster.directory, 'tenants');
    appendFileSync(counter, '.');
    const number = readFileSync(counter).length;
    const tenant = new Tenant(cluster, `${label}-${number}`, number);
    await cluster.request('POST', '/api/v1/namespaces', { metadata: { name: tenant.namespace } });
    await eventually(() => tenant.get('serviceaccounts/default'), { intervalMs: 20 });
    return tenant;
  }

  /** An address of its subnet. Byway gives pods those up to 99, and host-local those from 100 to 199. */
  address(host: number, family: 4 | 6 = 4): string {
    return family === 4 ? `172.20.${this.number}.${host}` : `fd20:${this.number}::${host}`;
  }

  /** The plugin config of a macvlan network on the data link, with Byway's IPAM. */
  macvlan(families: Families = [4], lastHost = 99): Json {
    const ipRanges = families.map((family) => ({
      range: this.#subnet(family),
      range_end: this.address(lastHost, family),
    }));
    return this.#macvlan({ type: 'byway', ...(ipRanges.length > 1 ? { ipRanges } : ipRanges[0]) });
  }

  /** The same with host-local, which as it is gives the same addresses on every node. */
  hostLocalMacvlan(families: Families = [4]): Json {
    const ranges = families.map((family) => [
      {
        subnet: this.#subnet(family),
        rangeStart: this.address(100, family),
        rangeEnd: this.address(199, family),
      },
    ]);
    return this.#macvlan({ type: 'host-local', ranges });
  }

  /** The attachment that `pod` and `service` use by default. */
  network(families?: Families, lastHost?: number): Json {
    return attachment(NETWORK, this.macvlan(families, lastHost));
  }

  /** An attachment whose IPAM needs neither Byway nor the API server. Each node is given a part of its range. */
  hostLocalNetwork(families?: Families, name = NETWORK): Json {
    const config = this.hostLocalMacvlan(families);
    divideRanges(this.cluster.nodes, config);
    return attachment(name, config);
  }

  /** The attachments `NETWORK` and `HOST_LOCAL`, and the PodNetwork that makes them one network. */
  networkWithBothIpams(families?: Families, lastHost?: number): Json[] {
    const attachments = [NETWORK, HOST_LOCAL].map((name) => `${this.namespace}/${name}`);
    const metadata = { name: this.namespace };
    return [
      { apiVersion: 'byway.dev/v1alpha1', kind: 'PodNetwork', metadata, spec: { attachments } },
      this.network(families, lastHost),
      this.hostLocalNetwork(families, HOST_LOCAL),
    ];
  }

  /** The addresses of its subnets that have a PodAddress, sorted. */
  async podAddresses(): Promise<string[]> {
    const all = await this.cluster.podAddresses();
    return all
      .map(({ address }) => address)
      .filter((address) => this.hasAddress(address))
      .sort();
  }

  /** The addresses that host-local has given out, sorted. */
  leases(): string[] {
    return leasesOf(this.cluster.nodes, this.namespace);
  }

  hasAddress(address: string): boolean {
    return ([4, 6] as const).some((family) => address.startsWith(this.address(0, family).slice(0, -1)));
  }

  addStaticPod(node: ClusterNode, object: Json): StaticPod {
    const metadata = { ...object.metadata, namespace: this.namespace, uid: randomUUID() };
    return new StaticPod(node, { ...object, metadata }).add();
  }

  /** Waits until a Service has an outside address of each of its families. */
  published(name: string): Promise<string[]> {
    return eventually(
      async () => {
        const { status, spec } = await this.get(`services/${name}`);
        const addresses = (status.loadBalancer.ingress ?? []).map(({ ip }: Json) => ip);
        if (addresses.length < spec.clusterIPs.length) throw new Error(`${name}: ${JSON.stringify(status)}`);
        return addresses;
      },
      { timeoutMs: 60_000 },
    );
  }

  apply(...objects: object[]): Promise<void> {
    return this.cluster.apply(objects, this.namespace);
  }

  kubectl(...args: string[]): Promise<string> {
    return this.cluster.kubectl(['-n', this.namespace, ...args]);
  }

  /** Reads from the core API, as in `pods/web`. */
  get(path: string): Promise<Json> {
    return this.cluster.get(`/api/v1/namespaces/${this.namespace}/${path}`);
  }

  /** Waits until the pod is Ready. If it never is, the error has its Warning Events. */
  async pod(name: string): Promise<Pod> {
    const ready = (object: Json): Json => isReady(object) && object;
    const object = await eventually(() => this.get(`pods/${name}`).then(ready), { timeoutMs: 60_000 }).catch(
      async () => {
        throw new Error(`pod ${name} is not Ready: ${JSON.stringify(await this.warnings(name))}`);
      },
    );
    return new Pod(this.cluster.node(object.spec.nodeName), object);
  }

  /** Waits until exactly `count` pods have the label `app`, and all are Ready. Sorted by name. */
  async pods(app: string, count: number): Promise<Pod[]> {
    const { items } = await eventually(
      () => this.get(`pods?labelSelector=app=${app}`).then((list) => list.items.length === count && list),
      { timeoutMs: 60_000 },
    );
    return Promise.all(items.map(({ metadata }: Json) => this.pod(metadata.name)));
  }

  /** Where to ask a Service: its first port, on its first or second ClusterIP. */
  async vip(service: string, index = 0): Promise<Question> {
    const { spec } = await this.get(`services/${service}`);
    return { address: spec.clusterIPs[index], port: spec.ports[0].port };
  }

  /** The Warning Events of one object, or of all. */
  async warnings(name?: string): Promise<{ reason: string; message: string }[]> {
    const { items } = await this.get(
      `events?fieldSelector=${WARNINGS}${name ? `,involvedObject.name=${name}` : ''}`,
    );
    return items.map(({ reason, message }: Json) => ({ reason, message }));
  }

  /** Waits for an object's Warning Event of this reason, and returns its message. */
  warning(name: string, reason: string): Promise<string> {
    return eventually(async () => {
      const events = await this.warnings(name);
      const event = events.find((candidate) => candidate.reason === reason);
      if (event === undefined) throw new Error(`${name} has no ${reason} among ${JSON.stringify(events)}`);
      return event.message;
    });
  }

  /** Starts the deletion of everything in it. */
  async remove(): Promise<void> {
    const path = `/api/v1/namespaces/${this.namespace}`;
    await this.cluster.request('DELETE', `${path}/pods`, { gracePeriodSeconds: 1 });
    await this.cluster.request('DELETE', path);
  }

  #subnet(family: 4 | 6): string {
    return `${this.address(0, family)}/${family === 4 ? 24 : 64}`;
  }

  #macvlan(ipam: object): Json {
    return { name: this.namespace, type: 'macvlan', master: 'data0', ipam };
  }
}
