import { activeMembers } from '../../model/api/balancer';
import { bitsPerSecond } from '../../model/api/bandwidth';
import type { BalancerCaches } from '../caches/balancer-caches';
import { bandwidthOf, type CachedBalancer, classOf } from '../caches/custom-resources';
import type { LeaderGauges } from './leader-gauges';

const BITS_PER_BYTE = 8;
const CLAIM_PHASES = ['Pending', 'Bound'] as const;

export function addBalancerGauges(
  gauges: LeaderGauges,
  { balancers, classes, claims }: BalancerCaches,
  readyGateways: (balancer: CachedBalancer) => number,
): void {
  const perBalancer = (name: string, help: string, read: (balancer: CachedBalancer) => number): void =>
    gauges.add(name, help, ['balancer', 'class'], () =>
      balancers.values().map((each) => [{ balancer: each.name, class: each.spec.className }, read(each)]),
    );

  perBalancer('balancer_ready', "Whether a gateway answers for the balancer's addresses.", ({ status }) =>
    Number(activeMembers(status).length > 0),
  );
  perBalancer('balancer_gateways_ready', 'Gateways that hold the addresses, or could.', readyGateways);
  perBalancer(
    'balancer_gateways_desired',
    "Gateways that the balancer's class asks for.",
    (balancer) => classOf(balancer, classes)?.spec.gateway.replicas ?? 0,
  );
  perBalancer(
    'balancer_bandwidth_bytes_per_second',
    "The balancer's bandwidth.",
    (balancer) => bandwidthOf(balancer, classOf(balancer, classes)) / BITS_PER_BYTE,
  );
  perBalancer(
    'balancer_allocated_bytes_per_second',
    "The bandwidth that the balancer's claims have reserved.",
    ({ status }) => bitsPerSecond(status.allocated) / BITS_PER_BYTE,
  );

  gauges.add('claims', 'LoadBalancerClaims.', ['class', 'phase'], function* () {
    for (const name of classes.keys()) for (const phase of CLAIM_PHASES) yield [{ class: name, phase }, 0];
    for (const { spec, status } of claims.values())
      yield [{ class: classes.get(spec.className)?.name ?? '', phase: status.phase ?? 'Pending' }, 1];
  });
}
