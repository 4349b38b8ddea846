import type { Draft, IPAddress } from '../../kube/objects';
import { formatAddress, parseAddress, type Address } from '../../model/net/address';
import { Label, MANAGER } from '../../model/api/names';

/** A `parentRef` holds no UID, so it can't tell an owner from a later object of the same name. */
const SHARE_ANNOTATION = 'byway.dev/share';

export type ParentRef = NonNullable<NonNullable<IPAddress['spec']>['parentRef']>;

/** An IPAddress object. Creating one allocates the address, so none can be allocated twice. */
export interface AddressAllocation {
  readonly name: string;
  readonly uid: string;
  readonly address: Address;
  readonly ours: boolean;
  /** The ID of the share that one of ours is for. */
  readonly share?: string;
  readonly deleting: boolean;
}

export function trimAllocation({ metadata }: IPAddress): AddressAllocation | undefined {
  const { name, uid, labels, annotations, deletionTimestamp } = metadata;
  const address = parseAddress(name);
  const ours = labels?.[Label.AddressManagedBy] === MANAGER;
  const share = ours ? annotations?.[SHARE_ANNOTATION] : undefined;
  return address && { name, uid, address, ours, share, deleting: deletionTimestamp !== undefined };
}

export function draftAllocation(address: Address, share: string, parentRef: ParentRef): Draft<IPAddress> {
  return {
    metadata: {
      name: formatAddress(address),
      labels: { [Label.AddressManagedBy]: MANAGER },
      annotations: { [SHARE_ANNOTATION]: share },
    },
    spec: { parentRef },
  };
}
