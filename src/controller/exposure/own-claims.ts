import { isDeepStrictEqual } from 'node:util';
import { isNamespaceGone } from '../../kube/api-error';
import { Resources } from '../../kube/resources';
import type { AddressSpace } from '../claims/addresses/address-space';
import type { BalancerContext } from '../caches/balancer-caches';
import { attachmentOf, type CachedClaim } from '../caches/custom-resources';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { draftOwnClaim, ownClaimSpec, serviceKeyOf } from './own-claim-spec';
import { ownClaimName } from '../../diagnosis/exposure';

/** Makes and deletes the claims of Services that name none. */
export class OwnClaims {
  readonly #byService;

  constructor(private readonly context: BalancerContext) {
    this.#byService = context.balancing.claims.index((claim) => [serviceKeyOf(claim) ?? []].flat());
  }

  /** A Service that a typo in its label or network has made unserved keeps its claim, and so its address. */
  async keep(
    key: string,
    service: ServiceInfo | undefined,
    space: AddressSpace,
    signal: AbortSignal,
  ): Promise<void> {
    const { client, balancing } = this.context;
    const balancer = service?.exposure?.balancer;
    const name = service && balancer && balancer.claim === undefined ? ownClaimName(service) : undefined;
    const claims = [...this.#byService.get(key)];
    const present = claims.find(
      (claim) => claim.name === name && claim.spec.className === balancer?.className,
    );
    for (const claim of claims.filter((each) => each !== present && !each.deleting)) {
      await client.delete(Resources.claims, claim, signal);
      await balancing.claims.reread(claim, signal);
    }

    if (service && name !== undefined) await this.#write(service, present, space, signal);
  }

  async #write(
    service: ServiceInfo,
    present: CachedClaim | undefined,
    space: AddressSpace,
    signal: AbortSignal,
  ): Promise<void> {
    const { client, caches, balancing } = this.context;
    const { namespace, intent, exposure } = service;
    const ofClass = balancing.classes.get(exposure?.balancer?.className ?? '');
    if (!ofClass || !intent.served) return;
    const network = caches.networks.keyOf(attachmentOf(ofClass));
    if (network !== caches.networks.keyOf(intent.attachment)) return;
    const spec = ownClaimSpec(service, present, (family) => space.offers({ network, namespace }, family));
    if (present && isDeepStrictEqual({ addresses: [], ...present.spec }, { ...present.spec, ...spec }))
      return;
    try {
      balancing.claims.wrote(
        present
          ? await client.patch(Resources.claims, present, { metadata: { uid: present.uid }, spec }, signal)
          : await client.create(Resources.claims, draftOwnClaim(service, spec), signal),
      );
    } catch (error) {
      if (!isNamespaceGone(error)) throw error;
    }
  }
}
