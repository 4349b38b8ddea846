import { getsTrafficFor } from '../../diagnosis/exposure';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { activeMembers } from '../../model/api/balancer';
import type { GatewayReport } from '../../model/api/gateway-report';
import { parsePrefixes } from '../../model/net/address';
import { GATEWAY_NAMESPACE, Label } from '../../model/api/names';
import type { ControllerCaches } from './caches';
import { type CachedBalancer, trimCustomResource } from './custom-resources';
import type { ControllerContext } from '../context';
import { GatewayStatusCache } from './gateway-statuses';
import { trimGateway } from './gateway-pods';

/** What the reconcilers of pools, balancers and claims watch, besides the controller's shared caches. */
export class BalancerCaches {
  readonly pools;
  readonly classes;
  readonly balancers;
  readonly claims;
  readonly allocations;
  readonly serviceCIDRs;
  readonly gateways;
  readonly budgets;
  readonly gatewayStatuses;
  readonly balancersByNode;
  readonly balancersByService;

  constructor(private readonly shared: ControllerCaches) {
    this.pools = shared.watch({
      resource: Resources.pools,
      optional: true,
      trim: (pool) => trimCustomResource('AddressPool', pool),
    });
    this.classes = shared.watch({
      resource: Resources.classes,
      optional: true,
      trim: (each) => trimCustomResource('LoadBalancerClass', each),
    });
    this.balancers = shared.watch({
      resource: Resources.balancers,
      optional: true,
      trim: (balancer) => trimCustomResource('LoadBalancer', balancer),
    });
    this.claims = shared.watch({
      resource: Resources.claims,
      optional: true,
      trim: (claim) => trimCustomResource('LoadBalancerClaim', claim),
    });
    this.allocations = shared.allocations;
    this.serviceCIDRs = shared.watch({
      resource: Resources.serviceCIDRs,
      optional: true,
      trim: ({ metadata, spec }) => ({
        name: keyOf(metadata),
        prefixes: parsePrefixes(spec?.cidrs),
      }),
    });
    const ours = { namespace: GATEWAY_NAMESPACE, labelSelector: Label.Balancer };
    this.gateways = shared.watch({ resource: Resources.pods, ...ours, trim: trimGateway });
    this.budgets = shared.watch({
      resource: Resources.budgets,
      ...ours,
      trim: ({ metadata: { namespace, name, uid, ownerReferences }, spec }) => ({
        namespace,
        name,
        uid,
        ownerUid: ownerReferences?.[0]?.uid,
        minAvailable: spec?.minAvailable,
      }),
    });
    this.gatewayStatuses = new GatewayStatusCache(shared);
    this.balancersByNode = this.balancers.index(
      ({ status }) => status.members?.flatMap(({ node }) => node ?? []) ?? [],
    );
    this.balancersByService = this.balancers.index(servicesOn);
  }

  /** The reports of the balancer's gateways that get an address's traffic. A router may choose any that announces. */
  reportsFor({ status }: CachedBalancer, address: string): (GatewayReport | undefined)[] {
    return activeMembers(status)
      .filter((member) => getsTrafficFor(member, address))
      .map((member) => this.gatewayStatuses.statusOf(member));
  }

  /** A new leader may hear of what the last one made before it hears of the owner, and take it for an orphan. */
  async catchUp(signal: AbortSignal): Promise<void> {
    const { services, namespaces, podNetworks, podAddresses } = this.shared;
    const { pools, classes, balancers, claims, allocations, gateways } = this;
    const informers = [
      services,
      namespaces,
      podNetworks,
      podAddresses,
      pools,
      classes,
      balancers,
      claims,
      allocations,
      gateways,
    ];
    await Promise.all(informers.map((informer) => informer.catchUp(signal)));
  }
}

/** The keys of the Services that have ports on it. */
export function servicesOn(balancer: CachedBalancer | undefined): string[] {
  const ports = (balancer?.status.shares ?? []).flatMap((share) => share.ports);
  return [...new Set(ports.map(({ service }) => keyOf(service)))];
}

export interface BalancerContext extends ControllerContext {
  readonly balancing: BalancerCaches;
}
