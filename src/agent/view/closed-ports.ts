import { isDeepStrictEqual } from 'node:util';
import { type ClosedLookup, withoutClosed } from '../../diagnosis/closed-backends';
import type { Balancer } from './balancer';
import type { AgentCaches } from './caches';
import type { ServedService } from './gateway-config';
import type { ServiceCache } from './service-cache';

/** Takes out the endpoints at ports that another namespace closes, and tells `changed` when those may differ. */
export function followClosedPorts(
  { peerSlices, podNetworks }: AgentCaches,
  serviceCache: ServiceCache,
  changed: () => void,
): (balancer: Balancer, served: ServedService | undefined) => ServedService | undefined {
  peerSlices.onChange((before, after) => {
    if (!isDeepStrictEqual(before?.closed ?? new Map(), after?.closed ?? new Map())) changed();
  });
  // Attachments may have joined or left a network.
  serviceCache.onChange(({ everything, namespaces }) => {
    const goesByLabels = (): boolean =>
      podNetworks.values().some((each) => each.attachmentNamespaces.length > 0);
    if (everything || (namespaces.size > 0 && goesByLabels())) changed();
  });
  return ({ network }, served) => {
    if (!served) return undefined;
    const lookup: ClosedLookup = {
      namespace: served.spec.namespace,
      attachment: network,
      peerSlices,
      networkOf: (attachment) => serviceCache.networkOf(attachment),
    };
    return { ...served, slices: [...served.slices].map((slice) => withoutClosed(slice, lookup)) };
  };
}
