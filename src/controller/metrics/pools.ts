import type { PoolUsage } from '../claims/addresses/pools';
import type { AllocatorPlan } from '../claims/plan';
import type { LeaderGauges } from './leader-gauges';

/** By family, as the room in an IPv6 range would hide that the IPv4 range beside it is full. */
export function addPoolGauges(gauges: LeaderGauges, pools: () => AllocatorPlan['pools']): void {
  const perFamily = (name: string, help: string, read: (usage: PoolUsage) => bigint): void =>
    gauges.add(name, help, ['pool', 'family', 'allocation'], () =>
      pools().flatMap(({ object: { name: pool, spec }, usage }) =>
        usage.map(
          (each) => [{ pool, family: each.family, allocation: spec.allocation }, Number(read(each))] as const,
        ),
      ),
    );

  perFamily('pool_addresses_used', 'Addresses of the pool that are in use.', ({ used }) => used);
  perFamily('pool_addresses_free', 'Addresses of the pool that can still be given.', ({ free }) => free);
  gauges.add('pool_ready', 'Whether the pool is Ready.', ['pool'], () =>
    pools().map(({ object, problem }) => [{ pool: object.name }, Number(!problem)]),
  );
}
