import { runTogether } from '../kube/loops';
import { Resources } from '../kube/resources';
import { MetadataKeysCheck } from './checks/metadata-keys';
import type { ControllerContext } from './context';
import { ExposureReconciler } from './exposure/reconciler';
import { Allocator } from './claims/allocator';
import { BalancerCaches } from './caches/balancer-caches';
import type { GatewayImage } from './gateways/pod-spec';
import { GatewaysReconciler } from './gateways/reconciler';

export interface BalancingOptions {
  readonly gatewayImage: GatewayImage;
  readonly clusterDomain: string;
}

/** All that lets hosts outside the cluster reach a Service. */
export class LoadBalancing {
  readonly #caches: BalancerCaches;
  readonly #parts;

  constructor(shared: ControllerContext, { gatewayImage, clusterDomain }: BalancingOptions) {
    this.#caches = new BalancerCaches(shared.caches);
    const context = { ...shared, balancing: this.#caches };
    const exposure = new ExposureReconciler(context, clusterDomain);
    this.#parts = [
      exposure,
      new Allocator(context, (plan) => exposure.follow(plan)),
      new GatewaysReconciler(context, gatewayImage),
      new MetadataKeysCheck(context, Resources.pools, this.#caches.pools),
      new MetadataKeysCheck(context, Resources.classes, this.#caches.classes),
      new MetadataKeysCheck(context, Resources.balancers, this.#caches.balancers),
      new MetadataKeysCheck(context, Resources.claims, this.#caches.claims),
    ];
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#caches.catchUp(signal);
    await runTogether(
      signal,
      this.#parts.map((part) => part.run.bind(part)),
    );
  }
}
