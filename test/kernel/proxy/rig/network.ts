import { FAMILIES, type Family, formatAddress, parseAddress } from '../../../../src/model/net/address';
import { ask } from '../../../lab/traffic';
import { eventually } from '../../../support/eventually';
import { Namespace } from './namespace';

export const TARGET_PORT = 8080;
export const OTHER_TARGET_PORT = 9090;
const ROUTER = 1;
const SERVERS = [11, 12, 13, 14];
const PREFIX_LENGTH = { IPv4: 16, IPv6: 64 };

/** Host `host` of 10.`subnet`.0.0/16 or fd`subnet`::/64. */
export function addressIn(subnet: number, family: Family, host: number) {
  const text =
    family === 'IPv4' ? `10.${subnet}.${host >> 8}.${host & 255}` : `fd${subnet}::${host.toString(16)}`;
  return formatAddress(parseAddress(text)!);
}

export function cidrOf(subnet: number, family: Family, host = 0) {
  return `${addressIn(subnet, family, host)}/${PREFIX_LENGTH[family]}`;
}

/**
 * A link, all in one namespace: its switch, its router, four servers on it and a whole subnet of servers
 * behind the router. It notes every TCP, UDP and SCTP packet that arrives.
 */
export class Network {
  #hosts = 100;

  private constructor(
    readonly namespace: Namespace,
    readonly subnet: number,
  ) {}

  /** `subnet` is from 11 to 49. The one behind the router is 40 more. */
  static async create(subnet: number, namespace?: Namespace) {
    const network = new Network(namespace ?? (await Namespace.create()), subnet);
    await network.#build();
    return network;
  }

  get name() {
    return `default/network-${this.subnet}`;
  }

  router(family: Family) {
    return addressIn(this.subnet, family, ROUTER);
  }

  servers(family: Family) {
    return SERVERS.map((host) => addressIn(this.subnet, family, host));
  }

  /** A server behind the router. Only the first three answer UDP. */
  far(family: Family, host: number) {
    return addressIn(this.subnet + 40, family, host);
  }

  /** Gives another namespace a link to this one, and its addresses once the router answers them. */
  async plug(guest: Namespace, ifname: string, families = FAMILIES) {
    const host = ++this.#hosts;
    const peer = `peer name guest netns ${guest.path}`;
    await this.namespace.ip(`link add port${host} up master switch type veth ${peer}`);
    // `ip -batch` would read quotes in the name.
    await guest.run(['ip', 'link', 'set', 'guest', 'name', ifname, 'up']);
    for (const family of families) {
      await guest.run(['ip', 'address', 'add', cidrOf(this.subnet, family, host), 'dev', ifname, 'nodad']);
      const question = { address: this.router(family), port: TARGET_PORT, timeoutMs: 200 };
      await eventually(async () => (await ask(guest, question)).answers.length > 0, { intervalMs: 5 });
    }
    return { IPv4: addressIn(this.subnet, 'IPv4', host), IPv6: addressIn(this.subnet, 'IPv6', host) };
  }

  /** The switch's end of another namespace's link. */
  async portOf(guest: Namespace, ifname: string) {
    const [{ link_index: index }] = JSON.parse(await guest.run(['ip', '-json', 'link', 'show', ifname]));
    return JSON.parse(await this.namespace.run(['ip', '-json', 'link'])).find(
      ({ ifindex }) => ifindex === index,
    ).ifname;
  }

  /** The distinct packets that have arrived since the last call. A reset's `port` is its sender's. */
  async arrivals(family: Family, kind: 'packets' | 'resets' = 'packets') {
    const set = `inet capture ${kind}-${family}`;
    const { nftables } = JSON.parse(await this.namespace.run(['nft', '-j', `list set ${set}`]));
    await this.namespace.nft(`flush set ${set}`);
    return (nftables[1].set.elem ?? []).map(({ concat: [source, address, port] }) => ({
      source,
      address,
      port,
    }));
  }

  async #build() {
    const { namespace, subnet } = this;
    namespace.sysctl({ 'ipv4/conf/all/arp_ignore': 1, 'ipv4/icmp_ratelimit': 0, 'ipv6/icmp/ratelimit': 0 });
    await namespace.ip(
      // A bridge would otherwise change its MAC as ports come and go.
      `link add switch up address 02:00:00:00:00:${subnet} type bridge mcast_snooping 0`,
      ...FAMILIES.flatMap((family) => [
        ...[ROUTER, ...SERVERS].map((host) => `address add ${cidrOf(subnet, family, host)} dev switch nodad`),
        ...[1, 2, 3].map((host) => `address add ${this.far(family, host)} dev lo`),
        `route add local ${cidrOf(subnet + 40, family)} dev lo`,
      ]),
    );
    await namespace.nft(FAMILIES.map(captureRules).join('\n'));
    namespace.serve(TARGET_PORT, OTHER_TARGET_PORT);
  }
}

function captureRules(family: Family) {
  const ip = family === 'IPv4' ? 'ip' : 'ip6';
  const set = `{ type ${family.toLowerCase()}_addr . ${family.toLowerCase()}_addr . inet_service; flags dynamic; }`;
  const key = `{ ${ip} saddr . ${ip} daddr . th dport }`;
  return `table inet capture {
    set packets-${family} ${set}
    set resets-${family} ${set}
    chain ${family} {
      type filter hook prerouting priority raw
      iif switch meta l4proto { tcp, udp, sctp } add @packets-${family} ${key}
      iif switch tcp flags & rst != 0 add @resets-${family} ${key.replace('dport', 'sport')}
    }
  }`;
}
