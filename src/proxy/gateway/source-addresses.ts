/** Which address a gateway's connections to backends come from. Pure. */
import { type Address, type Family, familyOf } from '../../model/net/address';
import { isOnLink, type Uplink } from '../links/uplink';
import { addressesOf, type Endpoints, lastPortOf, onPort, unpackEndpoints } from '../services/service';
import type { GatewayAddress, GatewayPort } from './config';
import type { GatewayRole, Listener, SourcePorts } from './role';

const BGP_PORT = 179;
const SOURCE_PORTS = { first: 1024, count: 65536 - 1024 };

type SourceAddresses = Pick<GatewayRole, 'keepingClient' | 'returning' | 'fromOwnAddress' | 'sourcePorts'>;

/** `sourcePorts` are given where all gateways carry traffic at once. */
export function sourceAddressesOf(
  vips: readonly GatewayAddress[],
  uplink: Uplink,
  sourcePorts: SourcePorts | undefined,
): SourceAddresses {
  const [keepingClient, fromOwnAddress]: [Listener[], Listener[]] = [[], []];
  const returning = new Set<readonly Address[]>();
  for (const { address, ports } of vips) {
    // ARP or NDP then brings every backend's replies to the one gateway that forwards.
    const isHeldOnLink = !sourcePorts && isOnLink(uplink, address);
    const backendsOf = onLinkBackends(uplink, familyOf(address));
    for (const each of ports) {
      const { protocol, port, keepsClient, hasReturnPath } = each;
      if (isHeldOnLink && !keepsClient) continue;
      const backends = backendsOf(each.backends);
      if (keepsClient) {
        keepingClient.push({ address, protocol, port });
        returning.add(backends.onLink);
      }
      const comesBack = isHeldOnLink || (hasReturnPath && backends.onLink.length === backends.all.length);
      if (!comesBack && !(sourcePorts && leadsToBgp(each, address)))
        fromOwnAddress.push({ address, protocol, port });
    }
  }
  return {
    keepingClient,
    returning: [...new Set([...returning].flat())].sort(),
    fromOwnAddress,
    sourcePorts,
  };
}

/** Behind a router a backend sees the router's hardware address, and can't tell the gateway's packets. */
function onLinkBackends(
  uplink: Uplink,
  family: Family,
): (backends: Endpoints) => Record<'all' | 'onLink', readonly Address[]> {
  let last: Record<'all' | 'onLink', readonly Address[]> = { all: [], onLink: [] };
  return (backends) => {
    // A Service's ports nearly always lead to the same addresses.
    if (backends === onPort(last.all, lastPortOf(backends))) return last;
    const all = addressesOf(backends, family);
    return (last = { all, onLink: all.filter((address) => isOnLink(uplink, address)) });
  };
}

/** Tenants choose backends, and a router would take a connection from the gateway's own address for its session. */
function leadsToBgp({ protocol, backends }: GatewayPort, vip: Address): boolean {
  return protocol === 'TCP' && unpackEndpoints(backends, familyOf(vip)).some(({ port }) => port === BGP_PORT);
}

/** The part of the member at `position` among `count`. */
export function sourcePortsOf(position: number, count: number): SourcePorts {
  const size = Math.floor(SOURCE_PORTS.count / count);
  const first = SOURCE_PORTS.first + position * size;
  return { first, last: first + size - 1 };
}
