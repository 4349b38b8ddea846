import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Netns } from '../../../src/linux/netns';
import { type Address, parseAddress } from '../../../src/model/net/address';
import { GATEWAY_INTERFACE } from '../../../src/model/api/balancer';
import type { Dataplane } from '../../../src/proxy/dataplane';
import type { GatewayPort, GatewayShare } from '../../../src/proxy/gateway/config';
import { readTopology } from '../../../src/proxy/links/uplink';
import { enableForwarding } from '../../../src/proxy/routes/forwarding';
import { planGateway } from '../../../src/proxy/gateway/plan';
import type { Routers } from '../../../src/proxy/routes/routers';
import { shapeLink } from '../../../src/proxy/routes/shaping';
import type { Plan } from '../../../src/proxy/services/plan';
import { packEndpoints } from '../../../src/proxy/services/service';
import { Programmer } from '../../../src/proxy/programmer';
import { FileLock } from '../../../src/state/lock';
import { Daemon } from '../../lab/daemon';
import { Host } from '../../lab/host';
import { buildTestImage } from '../../lab/image';
import { Site } from '../../lab/site';
import { ask } from '../../lab/traffic';
import { NetTool } from '../../lab/net-tool';
import { eventually } from '../../support/eventually';

export type Version = 4 | 6;
export const VERSIONS = [4, 6] as const;
export const TARGET = { probe: 8080, sctp: 9090, throughput: 5001 };
const ROUTER = 1;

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
  #plan: Plan | undefined;

  get netns(): string {
    return `/proc/${this.pid}/ns/net`;
  }

  async mac(): Promise<string> {
    return JSON.parse(await this.run(['ip', '-json', 'link', 'show', GATEWAY_INTERFACE]))[0].address;
  }

  /** Applies the plan, checks that the kernel then has it, and says how it was applied. */
  async program(
    backend: Dataplane,
    plan: (netns: Netns, last?: Plan) => Plan,
    then?: (netns: Netns, plan: Plan) => void,
  ) {
    const netns = Netns.open(this.netns)!;
    const lock = FileLock.tryTake(join(this.directory, 'lock'))!;
    try {
      const programmer = this.#programmers.get(backend) ?? new Programmer(backend);
      this.#programmers.set(backend, programmer);
      this.#plan = plan(netns, this.#plan);
      const { how } = await programmer.apply({ netns, lock }, this.#plan);
      then?.(netns, this.#plan);
      assert.equal(await backend.readDigest(netns), backend.digestOf(this.#plan));
      return how;
    } finally {
      lock.release();
      await netns.close();
    }
  }

  /** Makes it a gateway, as the agent does. */
  balance(
    backend: Dataplane,
    shares: readonly GatewayShare[],
    { router = ROUTER, routers }: { router?: number; routers?: Routers } = {},
  ) {
    const link = {
      name: GATEWAY_INTERFACE,
      gateways: VERSIONS.map((version) => parsed(near(router, version))),
    };
    return this.program(
      backend,
      (netns, last) => {
        const topology = readTopology(netns);
        const isUsable =
          routers &&
          ((index: number, address: Address) => routers.isUsable(netns, index, address, topology.routes));
        return planGateway(shares, topology, link, last, isUsable);
      },
      (netns, plan) => {
        enableForwarding(netns, plan);
        shapeLink(netns, plan.paths[0]!.uplink.links[0]!.index, shares);
      },
    );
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
    const router = await rig.host('near', ROUTER);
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
