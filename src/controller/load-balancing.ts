import { runTogether } from '../kube/loops';
import { Resources } from '../kube/resources';
import { MetadataKeysCheck } from './checks/metadata-keys';
import type { ControllerContext } from './context';
import { ExposureReconciler } from './exposure/reconciler';
import { Allocator } from './claims/allocator';
import type { AllocatorPlan } from './claims/plan';
import { BalancerCaches } from './caches/balancer-caches';
import { FailoverReporter } from './gateways/failovers';
import type { GatewayImage } from './gateways/pod-spec';
import { GatewaysReconciler } from './gateways/reconciler';
import { addBalancerGauges } from './metrics/balancers';
import { LeaderGauges } from './metrics/leader-gauges';
import { addPoolGauges } from './metrics/pools';

export interface BalancingOptions {
  readonly gatewayImage: GatewayImage;
  readonly clusterDomain: string;
}

/** All that lets hosts outside the cluster reach a Service. */
export class LoadBalancing {
  readonly caches: BalancerCaches;
  readonly #parts;

  constructor(shared: ControllerContext, { gatewayImage, clusterDomain }: BalancingOptions) {
    this.caches = new BalancerCaches(shared.caches);
    const context = { ...shared, balancing: this.caches };
    const exposure = new ExposureReconciler(context, clusterDomain);
    const gateways = new GatewaysReconciler(context, gatewayImage);
    let pools: AllocatorPlan['pools'] = [];
    const gauges = new LeaderGauges(shared.metrics);
    addPoolGauges(gauges, () => pools);
    addBalancerGauges(gauges, this.caches, (balancer) => gateways.readyGateways(balancer));
    this.#parts = [
      gauges,
      new FailoverReporter(context),
      exposure,
      new Allocator(context, (plan) => {
        ({ pools } = plan);
        exposure.follow(plan);
      }),
      gateways,
      new MetadataKeysCheck(context, Resources.pools, this.caches.pools),
      new MetadataKeysCheck(context, Resources.classes, this.caches.classes),
      new MetadataKeysCheck(context, Resources.balancers, this.caches.balancers),
      new MetadataKeysCheck(context, Resources.claims, this.caches.claims),
    ];
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.caches.catchUp(signal);
    await runTogether(
      signal,
      this.#parts.map((part) => part.run.bind(part)),
    );
  }
}
