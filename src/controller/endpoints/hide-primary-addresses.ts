import { isApiError } from '../../kube/api-error';
import { pause } from '../../kube/loops';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { describeError } from '../../model/errors';
import { showsPrimaryAddresses } from '../../diagnosis/primary-addresses';
import { type SliceInfo, trimSlice } from '../../diagnosis/objects/slice';
import type { ControllerContext } from '../context';

/**
 * An admission policy acts only on writes, so slices that are older than it keep their ready primary addresses.
 * This sends such a slice an empty patch. With the policy that hides them, and without it nothing is stored.
 */
export class PrimaryAddressHider {
  #turn = 0;

  constructor(private readonly context: ControllerContext) {}

  /** Twice in a grace period, so that a slice is hidden before its Service is warned of it. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#round(signal);
      await pause(this.context.graceMs / 2, signal);
    }
  }

  /** Ends at the first slice that stays as it is, so a cluster without the policy gets one request a round. */
  async #round(signal: AbortSignal): Promise<void> {
    const { services, slicesByService } = this.context.caches;
    const slices = services
      .values()
      .filter(({ intent }) => intent.served)
      .flatMap((service) => [...slicesByService.get(keyOf(service))].filter(showsPrimaryAddresses));
    // Each round starts at another, or one that is exempt from the policy would hold up the rest.
    const start = this.#turn++ % Math.max(slices.length, 1);
    for (const slice of [...slices.slice(start), ...slices.slice(0, start)])
      if (!(await this.#hide(slice, signal))) return;
  }

  /** Resolves to whether its primary addresses are no longer published. */
  async #hide({ namespace, name }: SliceInfo, signal: AbortSignal): Promise<boolean> {
    const { client, log } = this.context;
    try {
      return !showsPrimaryAddresses(
        trimSlice(await client.patch(Resources.slices, { namespace, name }, {}, signal)),
      );
    } catch (error) {
      if (isApiError(error, 'NotFound')) return true;
      if (!signal.aborted) log.warn({ error: describeError(error) }, "can't pass a slice through admission");
      return false;
    }
  }
}
