import { KUBERNETES_SLICE_MANAGER, Label } from '../../model/api/names';
import { type Address, type Family, familyOf, parseAddress } from '../../model/net/address';
import type { Labels } from '../../model/selector';
import { authorOf, type SliceAuthor } from '../../model/service/slices-in-use';

/** The parts of an EndpointSlice object that decide where packets go. */
export interface SliceFields {
  readonly metadata: { readonly namespace: string; readonly labels?: Labels };
  readonly addressType: string;
  readonly ports?:
    readonly { readonly name?: string; readonly protocol?: string; readonly port?: number }[] | null;
  readonly endpoints?:
    | readonly {
        readonly addresses: readonly string[];
        readonly conditions?: {
          readonly ready?: boolean;
          readonly serving?: boolean;
          readonly terminating?: boolean;
        };
        readonly nodeName?: string;
        readonly hints?: {
          readonly forZones?: readonly { readonly name: string }[];
          readonly forNodes?: readonly { readonly name: string }[];
        };
      }[]
    | null;
}

export interface SliceBackend {
  readonly address: Address;
  /** `leaving`: serving and terminating. `serving`: serving, but neither ready nor terminating. */
  readonly state: 'ready' | 'leaving' | 'serving';
  readonly node?: string;
  readonly forZones?: readonly string[];
  readonly forNodes?: readonly string[];
}

export interface Slice {
  /** The Service's `namespace/name`. */
  readonly service: string;
  readonly author: SliceAuthor;
  readonly family: Family;
  readonly ports: readonly { readonly name: string; readonly protocol: string; readonly port: number }[];
  /** Without those that are neither ready nor serving. */
  readonly backends: readonly SliceBackend[];
  /** Some of its endpoints are virtual machines, which can't be given a return path. */
  readonly hasGuests?: boolean;
}

/** Gives `undefined` for a slice that is never used: one of primary addresses, of DNS names or of no Service. */
export function readSlice({
  metadata,
  addressType: family,
  ports,
  endpoints,
}: SliceFields): Slice | undefined {
  const { [Label.ServiceName]: service, [Label.SliceManagedBy]: manager } = metadata.labels ?? {};
  if (!service || manager === KUBERNETES_SLICE_MANAGER || (family !== 'IPv4' && family !== 'IPv6'))
    return undefined;
  return {
    service: `${metadata.namespace}/${service}`,
    author: authorOf(manager),
    family,
    ports: (ports ?? []).flatMap(({ name = '', protocol = 'TCP', port }) =>
      port && port === (port & 0xffff) ? { name, protocol, port } : [],
    ),
    backends: (endpoints ?? []).flatMap((endpoint) => readEndpoint(endpoint, family) ?? []),
    hasGuests: metadata.labels?.[Label.Guests] === 'true' || undefined,
  };
}

function readEndpoint(
  { addresses, conditions = {}, nodeName, hints }: NonNullable<SliceFields['endpoints']>[number],
  family: Family,
): SliceBackend | undefined {
  const address = parseAddress(addresses[0] ?? '');
  const { ready = true, serving = true, terminating = false } = conditions;
  if (address === undefined || familyOf(address) !== family || !(ready || serving)) return undefined;
  const endpoint: SliceBackend = {
    address,
    state: ready ? 'ready' : terminating ? 'leaving' : 'serving',
    node: nodeName,
  };
  if (hints === undefined) return endpoint;
  return {
    ...endpoint,
    forZones: hints.forZones?.map(({ name }) => name),
    forNodes: hints.forNodes?.map(({ name }) => name),
  };
}
