/** What keeps a pod's addresses for its successor. */
import { parseNetworksAnnotation } from '../npwg/networks-annotation';
import type { Reservation } from './pod-address';

export interface Ordinal {
  readonly statefulSet: string;
  readonly ordinal: number;
}

export interface ReservingPod {
  readonly namespace: string;
  /** Its networks annotation. */
  readonly networks?: string;
  readonly ordinal?: Ordinal;
}

interface OwnedObject {
  readonly name: string;
  readonly ownerReferences?: readonly {
    apiVersion: string;
    kind: string;
    name: string;
    controller?: boolean;
  }[];
}

export function ordinalOf({ name, ownerReferences }: OwnedObject): Ordinal | undefined {
  const owner = ownerReferences?.find(({ controller }) => controller);
  const [, statefulSet, digits] = /^(.+)-(0|[1-9]\d{0,8})$/.exec(name) ?? [];
  const isOwned =
    owner?.apiVersion === 'apps/v1' && owner.kind === 'StatefulSet' && owner.name === statefulSet;
  return isOwned ? { statefulSet: owner.name, ordinal: Number(digits) } : undefined;
}

export function reservationOf(
  { namespace, networks, ordinal }: ReservingPod,
  ifname: string,
): Reservation | undefined {
  const claim = claimOf(networks, namespace, ifname);
  if (claim !== undefined) return { kind: 'IPAMClaim', namespace, name: claim };
  return (
    ordinal && {
      kind: 'StatefulSet',
      namespace,
      name: ordinal.statefulSet,
      ordinal: ordinal.ordinal,
      interface: ifname,
    }
  );
}

function claimOf(networks: string | undefined, namespace: string, ifname: string): string | undefined {
  try {
    return parseNetworksAnnotation(networks, namespace).find((each) => each.interface === ifname)?.ipamClaim;
  } catch {
    return undefined; // Whoever attaches says what is wrong with it.
  }
}
