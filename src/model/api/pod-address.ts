/** A PodAddress records one address of a pod range. Creating it allocates the address, so none is allocated twice. */
import { type Address, familyOf, formatAddress, parseAddress } from '../net/address';

/** The two launcher pods of a virtual machine that migrates. */
export const MAX_HOLDERS = 2;

/** One interface of a pod that has the address. */
export interface AddressHolder {
  readonly node: string;
  /** Absent outside Kubernetes, as is `pod`. */
  readonly namespace?: string;
  readonly pod?: string;
  /** The UID that the runtime knows the pod by. The container's ID if it passed none. */
  readonly uid: string;
  readonly interface: string;
  /** The UID of the VirtualMachineInstance that the pod runs. */
  readonly instance?: string;
  /** The pod had the address from another IPAM plugin, by its own `network-status`. */
  readonly adopted?: boolean;
  /** Another pod listed it too, so it is only kept from others: this pod's next sandbox doesn't get it. */
  readonly contested?: boolean;
  /** ISO time. It also makes each grant a write, which defeats a deletion that is still under way. */
  readonly since: string;
}

/** What keeps an address while no pod holds it. */
export interface Reservation {
  readonly kind: 'StatefulSet' | 'IPAMClaim';
  readonly namespace: string;
  readonly name: string;
  /** Of a StatefulSet, as is `interface`. */
  readonly ordinal?: number;
  readonly interface?: string;
}

export interface PodAddressSpec {
  /** With its prefix length. The object's name decides which address it is. */
  readonly address: string;
  /** Two while a virtual machine migrates, and none while only `reservedFor` keeps the address. */
  readonly holders?: readonly AddressHolder[];
  readonly reservedFor?: Reservation;
}

export interface NamedAddress {
  readonly networkName: string;
  readonly address: Address;
}

/** `192.0.2.5`, `2001-db8--5`, or either followed by a dot and the `network_name`. */
export function podAddressName({ networkName, address }: NamedAddress): string {
  const text = formatAddress(address);
  const label =
    familyOf(address) === 'IPv4' ? text : text.replaceAll(':', '-').replace(/^-/, '0-').replace(/-$/, '-0');
  return networkName === '' ? label : `${label}.${networkName}`;
}

/** Gives `undefined` for any name that `podAddressName` wouldn't give, which allocates nothing. */
export function parsePodAddressName(name: string): NamedAddress | undefined {
  const labels = name.split('.');
  const count = labels[0]?.includes('-') ? 1 : 4;
  const address = parseAddress(labels.slice(0, count).join('.').replaceAll('-', ':'));
  const parsed = address && { address, networkName: labels.slice(count).join('.') };
  return parsed && podAddressName(parsed) === name ? parsed : undefined;
}

/** The same for all addresses of one StatefulSet's ordinal, or of one claim. */
export function reservationKeyOf({ kind, namespace, name, ordinal }: Reservation): string {
  return `${kind} ${namespace}/${name}${ordinal === undefined ? '' : ` ${ordinal}`}`;
}

/** The same for one interface of all launchers of a virtual machine. Absent for any other holder. */
export function guestKeyOf(holder: Omit<AddressHolder, 'since'>): string | undefined {
  const { namespace = '', instance, interface: ifname, contested } = holder;
  return instance === undefined || contested ? undefined : `${namespace} ${instance} ${ifname}`;
}

/** The holder's pod as `namespace/name`. Empty outside Kubernetes. */
export function podKeyOf({ namespace = '', pod }: Pick<AddressHolder, 'namespace' | 'pod'>): string {
  return pod === undefined ? '' : `${namespace}/${pod}`;
}

export function describeReservation({ kind, namespace, name, ordinal }: Reservation): string {
  return `${ordinal === undefined ? '' : `ordinal ${ordinal} of `}${kind} ${namespace}/${name}`;
}

export function describeHolder({ namespace, pod, uid, node }: AddressHolder): string {
  return `${pod === undefined ? `container ${uid}` : `pod ${namespace ?? ''}/${pod}`} on node ${node}`;
}
