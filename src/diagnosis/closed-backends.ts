/** The endpoints that gateways leave out: another namespace's pods, at ports that those close. */
import { type ClosedAddresses, peerSliceOf } from '../model/api/peer-slice';
import { formatAddress } from '../model/net/address';
import type { AttachmentName } from '../model/npwg/attachment-name';
import type { TargetSlice } from '../model/policy/target-ports';
import type { Problem } from '../model/problem';

/** A Service's namespace and network, and what the controller has published. */
export interface ClosedLookup {
  readonly namespace: string;
  readonly attachment: AttachmentName;
  readonly peerSlices: { get(name: string): { readonly closed: ClosedAddresses } | undefined };
  networkOf(attachment: AttachmentName): string;
}

/** A slice's labels and a pod's `network-status` are a tenant's word, so this goes for any author's. */
export function withoutClosed<T extends TargetSlice>(slice: T, lookup: ClosedLookup): T {
  return { ...slice, backends: slice.backends.filter((backend) => !isClosed(backend, slice, lookup)) };
}

export function closedBackends(slices: readonly TargetSlice[], lookup: ClosedLookup): Problem[] {
  const [first] = slices
    .flatMap((slice) => slice.backends.filter((backend) => isClosed(backend, slice, lookup)))
    .map(({ address }) => address)
    .sort();
  if (first === undefined) return [];
  return [
    {
      reason: 'BackendNotAllowed',
      dedupKey: '',
      cause: `Gateways don't forward to the endpoint ${formatAddress(first)}, as it is another namespace's pod, and a policy or a Service's visibility restricts its port`,
      cure: "Take it out of the EndpointSlice, or have its owner publish it in the pod's namespace",
    },
  ];
}

function isClosed(
  { address }: TargetSlice['backends'][number],
  slice: TargetSlice,
  lookup: ClosedLookup,
): boolean {
  const owners = lookup.peerSlices.get(peerSliceOf(address))?.closed.get(address) ?? [];
  return owners.some(
    ({ namespace, attachment, ports }) =>
      namespace !== lookup.namespace &&
      lookup.networkOf(attachment) === lookup.networkOf(lookup.attachment) &&
      (ports?.some(({ protocol, first, last }) =>
        slice.ports.some((each) => each.protocol === protocol && each.port >= first && each.port <= last),
      ) ??
        true),
  );
}
