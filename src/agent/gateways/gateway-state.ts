/** What a gateway's namespace has been programmed for, and so what its process may do. Pure. */
import type { MemberConfig } from '../../model/gateway-protocol';
import { type Address, FAMILIES, familyOf } from '../../model/net/address';
import { silentRouterOf } from '../../proxy/routes/probe-routers';
import { limitsOf } from '../../proxy/routes/shaping';
import { type NetworkPlan, plansOf } from '../../proxy/section';
import type { ProgramResult } from '../../sandbox/program';
import type { ResolvedGateway } from '../view/gateway-config';

export interface GatewayState {
  /** Absent: no balancer lists the pod. */
  readonly listed: Pick<ResolvedGateway, 'member' | 'services' | 'withoutBackends'> | undefined;
  /** The other members, each by the address that VRRP uses. */
  readonly peers: ReadonlyMap<Address, string>;
  /** Absent while it may announce nothing. */
  readonly config?: MemberConfig;
  /** Why the claims' bandwidth isn't enforced. */
  readonly shapingProblem?: string;
  /** A router has yet to answer. Each sync asks it again. */
  readonly awaitsRouter?: boolean;
}

export function gatewayStateOf(
  gateway: ResolvedGateway | undefined,
  { sections, shapingProblem }: ProgramResult,
): GatewayState {
  if (gateway === undefined) return { listed: undefined, peers: new Map() };
  const { balancer, member, services, withoutBackends } = gateway;
  const plans = plansOf(sections);
  const family = FAMILIES.find((each) => member.addresses.some((address) => familyOf(address) === each));
  const isOfFamily = (address: Address): boolean => familyOf(address) === family;
  const peers = new Map(
    balancer.members.flatMap(({ uid, addresses }) =>
      addresses
        .filter((address) => isOfFamily(address) && !member.addresses.includes(address))
        .map((address) => [address, uid] as const),
    ),
  );
  const own = member.addresses.find(isOfFamily);
  const canSend = own !== undefined && plans.some(({ uplink }) => uplink.sources.includes(own));
  return {
    listed: { member, services, withoutBackends },
    peers,
    config:
      member.admitted && canSend ? memberConfig(gateway, plans, own, [...peers.keys()].sort()) : undefined,
    shapingProblem,
    awaitsRouter: plans.some(silentRouterOf),
  };
}

function memberConfig(
  { balancer, member }: ResolvedGateway,
  plans: readonly NetworkPlan[],
  own: Address,
  peers: Address[],
): MemberConfig {
  const { routerID, members, nextHops, isActiveActive } = balancer;
  const families = member.addresses.map(familyOf);
  return {
    routerID,
    own,
    peers,
    addresses: plans.flatMap(({ vips }) => vips.map(({ address }) => address)),
    sources: [...member.addresses],
    replicas: members.flatMap(({ addresses, publicKey }) => {
      const address = addresses.find((each) => peers.includes(each));
      return address && publicKey ? { address, sources: [...addresses], publicKey } : [];
    }),
    nextHops: nextHops.map((each) => each.filter((address) => families.includes(familyOf(address)))),
    index: member.index,
    limits: isActiveActive
      ? [...limitsOf(plans)].map(([handle, bytesPerSecond]) => ({ handle, bytesPerSecond }))
      : [],
  };
}
