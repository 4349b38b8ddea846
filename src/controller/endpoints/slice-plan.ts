import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Draft, EndpointSlice } from '../../kube/objects';
import { Label, MANAGER } from '../../model/api/names';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import type { SliceInfo, SliceContent } from '../../diagnosis/objects/slice';
import type { DesiredEndpoint } from '../../diagnosis/desired-endpoints';
import { pack } from './slice-packing';

const HEADLESS_LABEL = 'service.kubernetes.io/headless';

export type OurSlice = SliceInfo & Required<Pick<SliceInfo, 'ours'>>;

/** In this order, so that an endpoint that moves is in its new slice before it leaves the old. */
export interface SlicePlan {
  readonly first: readonly Draft<EndpointSlice>[];
  readonly second: readonly Draft<EndpointSlice>[];
  readonly remove: readonly SliceInfo[];
}

/** A draft with a `resourceVersion` replaces a slice; one without is new. */
export function planSlices(
  service: ServiceInfo,
  endpoints: readonly DesiredEndpoint[],
  existing: readonly OurSlice[],
  isTaken: (name: string) => boolean,
): SlicePlan {
  const { labels: common, ownerReferences } = ownershipOf(service);
  const names = freeNames(service, isTaken);
  const first: Draft<EndpointSlice>[] = [];
  const second: Draft<EndpointSlice>[] = [];
  const remove = existing.filter(
    ({ ours }) => !service.families.some((family) => family === ours.addressType),
  );

  for (const addressType of service.families) {
    const slices = existing.filter(({ ours }) => ours.addressType === addressType);
    const ofFamily = endpoints.filter((desired) => desired.family === addressType);
    for (const { slice, ports, endpoints: held, changed, losesEndpoint } of pack(ofFamily, slices)) {
      if (!ports) {
        if (slice) remove.push(slice);
        continue;
      }
      const kept = slice?.ours.metadata;
      const labels = { ...common, ...guestLabelOf(held) };
      if (!changed && isDeepStrictEqual([kept?.labels, kept?.ownerReferences], [labels, ownerReferences]))
        continue;
      // A foreground deletion waits for the slices to go, and would never end if we put them back.
      if (!slice && service.deleting) continue;
      const name = slice?.name ?? names.next().value;
      (losesEndpoint ? second : first).push({
        metadata: {
          ...kept,
          namespace: service.namespace,
          name,
          resourceVersion: slice?.ours.resourceVersion,
          labels,
          ownerReferences,
        },
        addressType,
        ports: [...ports.list],
        endpoints: held.map((desired) => desired.endpoint),
      });
    }
  }
  return { first, second, remove };
}

function guestLabelOf(endpoints: readonly DesiredEndpoint[]): Record<string, string> {
  return endpoints.some(({ isGuest }) => isGuest) ? { [Label.Guests]: 'true' } : {};
}

function ownershipOf({ name, uid, labels, headless }: ServiceInfo): SliceContent['metadata'] {
  const inherited = Object.fromEntries(Object.entries(labels).filter(([key]) => key !== HEADLESS_LABEL));
  return {
    labels: {
      ...inherited,
      ...(headless && { [HEADLESS_LABEL]: '' }),
      [Label.ServiceName]: name,
      [Label.SliceManagedBy]: MANAGER,
    },
    ownerReferences: [
      { apiVersion: 'v1', kind: 'Service', name, uid, controller: true, blockOwnerDeletion: true },
    ],
  };
}

/** Not random, so that a create that is repeated, or made again by the next leader, is refused as a duplicate. */
function* freeNames(service: ServiceInfo, isTaken: (name: string) => boolean): Generator<string, never> {
  const digest = createHash('sha256').update(service.uid).digest('hex').slice(0, 5);
  for (let serial = 0; ; serial++) {
    const name = `${service.name}-byway-${digest}-${serial}`;
    if (!isTaken(name)) yield name;
  }
}
