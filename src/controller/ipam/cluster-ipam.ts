import { PodAddressClient } from '../../ipam/pod-address-client';
import { runTogether } from '../../kube/loops';
import { podKeyOf } from '../../model/api/pod-address';
import type { ControllerContext } from '../context';
import { AddressAdopter } from './adopter';
import { DeadNodeReleaser } from './dead-nodes';
import { ReservationsReconciler } from './reservations';
import { UnrecordedUses } from './unrecorded-uses';

/** What no one node can do for pods' addresses. Agents give and release them, and need no controller for that. */
export class ClusterIpam {
  readonly #parts;

  constructor(shared: ControllerContext) {
    const { podAddresses } = shared.caches;
    const context = {
      ...shared,
      addresses: new PodAddressClient(shared.client, podAddresses),
      addressesByPod: podAddresses.index(({ holders }) => holders.map(podKeyOf)),
    };
    const uses = new UnrecordedUses(context);
    this.#parts = [
      new AddressAdopter(context, uses),
      new DeadNodeReleaser(context),
      new ReservationsReconciler(context, uses),
    ];
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(
      signal,
      this.#parts.map((part) => part.run.bind(part)),
    );
  }
}
