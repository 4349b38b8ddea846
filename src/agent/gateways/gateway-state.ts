import type { Netns } from '../../linux/netns';
import { addAddress } from '../../linux/rtnetlink/addresses';
import { listLinks } from '../../linux/rtnetlink/links';
import { type Address, FAMILIES, familyOf, parseAddresses } from '../../model/net/address';
import { GATEWAY_INTERFACE } from '../../model/api/balancer';
import { describeError } from '../../model/errors';
import type { VrrpConfig } from '../../model/gateway-protocol';
import { GATEWAY_NAMESPACE } from '../../model/api/names';
import { enableForwarding } from '../../proxy/routes/forwarding';
import { planGateway } from '../../proxy/gateway/plan';
import { Routers } from '../../proxy/routes/routers';
import { shapeLink } from '../../proxy/routes/shaping';
import { readTopology } from '../../proxy/links/uplink';
import { Memo } from '../../proxy/memo';
import type { Plan } from '../../proxy/services/plan';
import type { PodReference, SandboxRecord } from '../../model/sandbox-record';
import type { Duty } from '../view/gateway-config';

/** What a gateway's namespace has been programmed for. */
export interface Post {
  /** Absent: no balancer lists the pod. */
  readonly duty: Pick<Duty, 'member' | 'services'> | undefined;
  /** The other members, each by the address that VRRP uses. */
  readonly peers: ReadonlyMap<Address, string>;
  /** Absent while it may not run VRRP. */
  readonly orders?: VrrpConfig;
  /** Why the claims' bandwidth isn't enforced. */
  readonly unshaped?: string;
  /** Set while a router has yet to answer. Each new plan asks it again. */
  readonly awaitsRouterSinceMs?: number;
}

const routers = new Memo<Netns, Routers>();

function routersOf(netns: Netns): Routers {
  return routers.get(netns, 0, () => new Routers());
}

/** Every pod there gets a gateway's rules, so one whose balancer is gone is never left as an open router. */
export function gatewayPodOf(records: readonly SandboxRecord[]): PodReference | undefined {
  const pod = records[0]?.pod;
  return pod?.namespace === GATEWAY_NAMESPACE ? pod : undefined;
}

/** A gateway's plan. It first gives the link the addresses that no IPAM does. */
export function planPost(
  netns: Netns,
  records: readonly SandboxRecord[],
  duty: Duty | undefined,
  previous: Plan,
): Plan {
  for (const address of duty?.member.staticAddresses ?? []) {
    const link = listLinks(netns).find(({ name }) => name === GATEWAY_INTERFACE);
    if (link) addAddress(netns, link.index, address);
  }
  const fromIpam = records
    .flatMap(({ links = [] }) => links.filter(({ ifname }) => ifname === GATEWAY_INTERFACE))
    .flatMap(({ gateways }) => parseAddresses(gateways));
  const link = { name: GATEWAY_INTERFACE, gateways: [...(duty?.balancer.routers ?? []), ...fromIpam] };
  const topology = readTopology(netns);
  return planGateway(duty?.shares ?? [], topology, link, previous, (linkIndex, router) =>
    routersOf(netns).isUsable(netns, linkIndex, router, topology.routes),
  );
}

/** Does the rest, once the plan is applied. */
export function takePost(netns: Netns, duty: Duty | undefined, plan: Plan, hostRoot: string): Post {
  enableForwarding(netns, plan, hostRoot);
  const link = plan.paths[0]?.uplink.links[0];
  let unshaped: string | undefined;
  try {
    if (link) shapeLink(netns, link.index, duty?.shares ?? []);
  } catch (error) {
    // Traffic without a limit is better than none.
    unshaped = describeError(error);
  }
  if (duty === undefined) return { duty, peers: new Map() };

  const { balancer, member, services } = duty;
  const family = FAMILIES.find((each) => member.addresses.some((address) => familyOf(address) === each));
  const inFamily = (address: Address): boolean => familyOf(address) === family;
  const peers = new Map(
    balancer.members.flatMap(({ uid, addresses }) =>
      addresses
        .filter((address) => inFamily(address) && !member.addresses.includes(address))
        .map((address) => [address, uid] as const),
    ),
  );
  const own = member.addresses.find(inFamily);
  const canSend = own !== undefined && plan.paths.some(({ uplink }) => uplink.sources.includes(own));
  const addresses = plan.paths.flatMap(({ vips }) => vips.map(({ address }) => address));
  const orders =
    member.admitted && canSend
      ? { routerID: balancer.routerID, own, peers: [...peers.keys()].sort(), addresses }
      : undefined;
  const awaitsRouterSinceMs = routersOf(netns).waitingSinceMs;
  return { duty: { member, services }, peers, orders, unshaped, awaitsRouterSinceMs };
}
