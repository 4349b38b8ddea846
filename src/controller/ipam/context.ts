import type { PodAddressInfo } from '../../diagnosis/objects/pod-address';
import type { PodAddressClient } from '../../ipam/pod-address-client';
import type { ObjectName } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import type { Index } from '../../kube/store';
import { type ScheduledPod, trimScheduledPod } from '../caches/scheduled-pods';
import type { ControllerContext } from '../context';

export interface IpamContext extends ControllerContext {
  readonly addresses: PodAddressClient;
  /** By each holder's `namespace/name`. */
  readonly addressesByPod: Index<PodAddressInfo>;
}

/** From the API server. Nothing is adopted or freed on a cache's word, as pods and addresses come by different watches. */
export async function readPod(
  { client }: IpamContext,
  name: ObjectName,
  signal: AbortSignal,
): Promise<ScheduledPod | undefined> {
  const object = await client.get(Resources.pods, name, signal);
  return object && trimScheduledPod(object);
}
