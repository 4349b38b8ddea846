import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Netns } from '../../../src/linux/netns';
import { GATEWAY_INTERFACE } from '../../../src/model/api/balancer';
import { GATEWAY_NAMESPACE } from '../../../src/model/api/names';
import { parseAddress } from '../../../src/model/net/address';
import { nextHopsOf } from '../../../src/model/net/next-hops';
import type { AttachmentName } from '../../../src/model/npwg/attachment-name';
import type { SandboxRecord } from '../../../src/model/sandbox-record';
import type { Dataplane } from '../../../src/proxy/dataplane';
import type { GatewayPort, GatewayShare } from '../../../src/proxy/gateway/config';
import type { SourcePorts } from '../../../src/proxy/gateway/role';
import { readTopology } from '../../../src/proxy/links/topology';
import type { NodeView } from '../../../src/proxy/node-view';
import { Programmer } from '../../../src/proxy/programmer';
import { packEndpoints } from '../../../src/proxy/services/service';
import { program } from '../../../src/sandbox/program';
import { FileLock } from '../../../src/state/file-lock';
import { LockFileStore } from '../../../src/state/lock-file-store';
import { Daemon } from '../../lab/daemon';
import { Host } from '../../lab/host';
import { buildTestImage } from '../../lab/image';
import { NetTool } from '../../lab/net-tool';
import { Site } from '../../lab/site';
import { ask } from '../../lab/traffic';
import { eventually } from '../../support/eventually';

export type Version = 4 | 6;
export const VERSIONS = [4, 6] as const;
export const TARGET = { probe: 8080, sctp: 9090, throughput: 5001 };
export const ROUTER = 1;
export const ROUTER_ID = 7;
export const NEXT_HOPS = nextHopsOf('5b1a4c55', ROUTER_ID);
const NETWORK = 'default/near' as AttachmentName;
const EMPTY_VIEW: NodeView = {
  networkOf: (attachment) => attachment,
  servicesOn: () => [],
  isDmz: () => false,
  returnGatewaysOf: () => [],
  gatewayConfigOf: () => undefined,
  policy: {
    support: 'none',
    policiesIn: () => undefined,
    labelsOf: () => undefined,
    peersOf: () => new Set(),
  },
};

const address = (subnet: number) => (host: number, version: Version) =>
  version === 4 ? `10.${subnet}.0.${host}` : `fd00:${subnet}::${host}`;
/** The secondary network, the one behind its router, and the pods' primary one. */
export const [near, far, primary] = [address(1), address(2), address(3)];
/** Another subnet on the link of `near`. */
export const second = address(4);

export const onSubnet = (subnet: typeof near, host: number) => [
  `${subnet(host, 4)}/24`,
  `${subnet(host, 6)}/64`,
];
export const parsed = (text: string) => parseAddress(text)!;

/** A machine with the links of a pod, which Byway's data plane can program. */
export class Pod extends Host {
  number = 0;
  #programmers = new Map<Dataplane, Programmer>();

  get netns(): string {
    return `/proc/${this.pid}/ns/net`;
  }

  async mac(): Promise<string> {
    return JSON.parse(await this.run(['ip', '-json', 'link', 'show', GATEWAY_INTERFACE]))[0].address;
  }

  /** Programs it as the agent does, checks that the kernel then has the rules, and says how they were applied. */
  async program(dataplane: Dataplane, namespace: string, view: Partial<NodeView>) {
    const netns = Netns.open(this.netns)!;
    const lock = FileLock.tryTake(join(this.directory, 'lock'))!;
    try {
      const programmer = this.#programmers.get(dataplane) ?? new Programmer(dataplane);
      this.#programmers.set(dataplane, programmer);
      const links = [{ attachment: NETWORK, ifname: GATEWAY_INTERFACE }];
      const record = {
        phase: 'ready',
        pod: { namespace, name: this.name },
        links,
      } as unknown as SandboxRecord;
      const result = await program(
        programmer,
        { netns, store: new LockFileStore(lock) },
        { records: [record], links: readTopology(netns), view: { ...EMPTY_VIEW, ...view } },
      );
      const { sections, shapingProblem, failures } = result;
      assert.deepEqual(failures, []);
      assert.equal(shapingProblem, undefined);
      assert.deepEqual(
        await dataplane.readDigests(
          netns,
          sections.map(({ name }) => name),
        ),
        sections.map((section) => dataplane.digestOf(section)),
      );
      return result;
    } finally {
      lock.release();
      await netns.close();
    }
  }

  /** Makes it a gateway. */
  balance(
    dataplane: Dataplane,
    shares: readonly GatewayShare[],
    { router = ROUTER, sourcePorts }: { router?: number; sourcePorts?: SourcePorts } = {},
  ) {
    const routers = VERSIONS.map((version) => parsed(near(router, version)));
    const config = { uid: this.name, routers, staticAddresses: [], sourcePorts, shares };
    return this.program(dataplane, GATEWAY_NAMESPACE, { gatewayConfigOf: () => config });
  }

  /** Selects its next hops. */
  get index(): number {
    return this.number % NEXT_HOPS.length;
  }

  /** Gives it a return path through each gateway. Only one whose process runs holds next hops. */
  async replyThrough(dataplane: Dataplane, gateways: readonly Pod[], { byNextHops = false } = {}) {
    const listed = await Promise.all(
      gateways.map(async (gateway) => ({
        attachment: NETWORK,
        mac: (await gateway.mac()).replaceAll(':', ''),
        addresses: VERSIONS.map((version) => parsed(near(gateway.number, version))),
        nextHops: byNextHops ? NEXT_HOPS[gateway.index] : undefined,
      })),
    );
    return this.program(dataplane, 'default', { returnGatewaysOf: () => listed });
  }

  /** As when the agent starts anew. */
  forget() {
    this.#programmers.clear();
  }
}

export type PortSketch = Partial<GatewayPort> & { port: number; to: readonly Pod[]; target?: number };

/** A share of one address in each family. */
export function share(
  host: number,
  ports: readonly PortSketch[],
  bitsPerSecond?: number,
  subnet = near,
): GatewayShare {
  const vips = VERSIONS.map((version) => ({
    address: parsed(subnet(host, version)),
    ports: ports.map(({ to, target = TARGET.probe, ...port }) => ({
      protocol: 'TCP' as const,
      backends: packEndpoints(
        to.map(({ number }) => ({ address: parsed(near(number, version)), port: target })),
      ),
      ...port,
    })),
  }));
  return { name: `share-${host}`, vips, bitsPerSecond };
}

/** Bare namespaces: a secondary network with a router, and a primary one that leads nowhere. */
export class Rig {
  router!: Host;

  private constructor(
    readonly site: Site,
    readonly netTool: NetTool,
  ) {}

  static async start(): Promise<Rig> {
    const site = await Site.start();
    const [netTool] = await Promise.all([NetTool.build(site.directory), buildTestImage(site.directory)]);
    await site.ip(
      ...['near', 'far', 'primary'].map((name) => `link add ${name} up type bridge mcast_snooping 0`),
    );
    const rig = new Rig(site, netTool);
    const router = (rig.router = await rig.host('near', ROUTER));
    await router.plugIn('far', 'eth1', onSubnet(far, ROUTER));
    await router.forward();
    return rig;
  }

  async host(network: 'near' | 'far' | 'primary', number: number): Promise<Host> {
    const host = new Host(this.site, `${network}-${number}`);
    await host.powerOn();
    await host.plugIn(network, 'eth0', onSubnet({ near, far, primary }[network], number));
    if (network === 'far')
      await host.ip(...VERSIONS.map((version) => `route add default via ${far(ROUTER, version)}`));
    return host;
  }

  async pod(number: number): Promise<Pod> {
    const pod = Object.assign(new Pod(this.site, `pod-${number}`), { number });
    await pod.powerOn();
    await pod.run(['sh', '-c', 'echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter']);
    await pod.plugIn('primary', 'eth0', onSubnet(primary, number));
    await pod.plugIn('near', GATEWAY_INTERFACE, onSubnet(near, number));
    await pod.ip(...VERSIONS.map((version) => `route add default via ${primary(ROUTER, version)}`));
    return pod;
  }

  async backend(number: number): Promise<Pod> {
    const pod = await this.pod(number);
    await new Daemon(pod, 'sctp').start([this.netTool.path, 'sctp-serve', `${TARGET.sctp}`]);
    await new Daemon(pod, 'throughput').start([
      this.netTool.path,
      'throughput-serve',
      `${TARGET.throughput}`,
    ]);
    await new Daemon(pod, 'probe').start([pod.probe, 'serve', `${TARGET.probe}`]);
    await eventually(async () => (await ask(pod, { address: '::1', port: TARGET.probe })).answers.length > 0);
    return pod;
  }
}
