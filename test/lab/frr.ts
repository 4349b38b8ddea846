import { readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { toolPath } from '../../build/setup/cache';
import { Daemon } from './daemon';
import type { Host } from './host';

const DAEMONS = ['zebra', 'bfdd', 'bgpd'];
const RUN = '/run/frr';

export interface FrrOptions {
  asn: number;
  /** It takes sessions from any address in these, as gateways' addresses come from IPAM. */
  listen: readonly string[];
  gatewayASN: number;
  password?: string;
  bfd?: boolean;
  families?: readonly (4 | 6)[];
}

/** Debian's FRR on a host, which spreads connections over all gateways that announce an address. */
export class Frr {
  private constructor(readonly host: Host) {}

  static async start(host: Host, options: FrrOptions): Promise<Frr> {
    // What installing the package would do, for this host alone.
    const script = `mount -t tmpfs tmpfs /run && mkdir ${RUN} && echo frrvty:x:990:root | cat /etc/group - >/run/group &&
      mount --bind /run/group /etc/group && mount --bind "$0/etc/pam.d" /etc/pam.d && touch ${RUN}/vtysh.conf &&
      echo 1 | tee /proc/sys/net/ipv[46]/fib_multipath_hash_policy`;
    await host.run(['sh', '-c', script, packageRoot()]);
    const frr = new Frr(host);
    for (const name of DAEMONS) {
      writeFileSync(
        host.path(`${RUN}/${name}.conf`),
        name === 'bgpd' ? bgpConfig(options) : name === 'bfdd' ? BFD_CONFIG : '',
      );
      const daemon = new Daemon(host, name);
      await daemon.start([
        // It leaves files there.
        ...['unshare', '--mount', 'sh', '-c', 'mount -t tmpfs tmpfs /var/tmp && exec "$@"', 'sh'],
        ...program(`lib/frr/${name}`),
        ...['-u', 'root', '-g', 'root', '-P', '0', '-f', `${RUN}/${name}.conf`, '--log', 'stdout'],
      ]);
      await daemon.waitUntil(() => frr.#vtysh('-d', name, '-c', 'show version'));
    }
    return frr;
  }

  /** Each a line of the section `router bgp`. */
  async configure(...lines: string[]): Promise<void> {
    await this.#vtysh(...['configure terminal', 'router bgp', ...lines].flatMap((line) => ['-c', line]));
  }

  async show(what: string) {
    return JSON.parse(await this.#vtysh('-c', `show ${what} json`));
  }

  /** As the kernel has them. */
  async nextHopsTo(address: string): Promise<string[]> {
    const family = address.includes(':') ? '-6' : '-4';
    const [route] = JSON.parse(
      await this.host.run(['ip', family, '-json', 'route', 'show', address, 'proto', 'bgp']),
    );
    return (route?.nexthops ?? (route ? [route] : []))
      .map(({ gateway }: { gateway: string }) => gateway)
      .sort();
  }

  async stop(): Promise<void> {
    for (const name of DAEMONS.toReversed()) await new Daemon(this.host, name).stop();
  }

  #vtysh(...args: string[]): Promise<string> {
    return this.host.run([...program('bin/vtysh'), '--config_dir', RUN, ...args]);
  }
}

const packageRoot = () => join(realpathSync(toolPath('vtysh')), '../../..');

/** The package is only unpacked, so its libraries aren't where it looks for them. */
function program(path: string): string[] {
  const usr = join(packageRoot(), 'usr');
  const libraries = readdirSync(join(usr, 'lib')).map((name) => join(usr, 'lib', name, 'frr'));
  return ['env', `LD_LIBRARY_PATH=${libraries.join(':')}`, join(usr, path)];
}

const BFD_CONFIG = 'bfd\n profile fast\n  receive-interval 100\n  transmit-interval 100\n';

function bgpConfig({ asn, listen, gatewayASN, password, bfd = true, families = [4, 6] }: FrrOptions): string {
  return [
    'route-map global permit 10',
    ' set ipv6 next-hop prefer-global',
    `router bgp ${asn}`,
    ' no bgp ebgp-requires-policy',
    ' no bgp default ipv4-unicast',
    ' neighbor gateways peer-group',
    ` neighbor gateways remote-as ${gatewayASN}`,
    ...(password === undefined ? [] : [` neighbor gateways password ${password}`]),
    ...(bfd ? [' neighbor gateways bfd', ' neighbor gateways bfd profile fast'] : []),
    ...listen.map((prefix) => ` bgp listen range ${prefix} peer-group gateways`),
    ...families.flatMap((family) => [
      ` address-family ipv${family} unicast`,
      '  redistribute connected',
      '  neighbor gateways activate',
      '  neighbor gateways route-map global in',
      ' exit-address-family',
    ]),
    '',
  ].join('\n');
}
