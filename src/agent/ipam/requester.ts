import type { PodAddressInfo } from '../../diagnosis/objects/pod-address';
import { isReservedFor, isSameHolder, type NewHolder } from '../../ipam/pod-address-client';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { guestKeyOf, MAX_HOLDERS, type Reservation } from '../../model/api/pod-address';
import { reservationOf } from '../../model/api/reservation';
import { type Address, parsePrefixes } from '../../model/net/address';
import { isDnsSubdomain } from '../../model/net/dns-name';
import { quote } from '../../model/problem';
import type { PodReference } from '../../model/sandbox-record';
import type { AgentContext } from '../context';
import type { AllocateRequest } from '../socket/protocol';
import { isSamePod, type LocalPod, readPod } from '../view/local-pod';
import { Refusal } from './refusal';

/** The interface that an address is for. */
export interface AddressRequester {
  readonly holder: NewHolder;
  readonly reservedFor?: Reservation;
  /** What its IPAMClaim's status lists. */
  readonly claimed: readonly Address[];
}

export async function requesterOf(
  context: AgentContext,
  { pod: reference, uid, ifname }: AllocateRequest,
  signal: AbortSignal,
): Promise<AddressRequester> {
  const pod = reference && (await podOf(context, reference, signal));
  const reservedFor = pod && reservationOf(pod, ifname);
  return {
    holder: holderOf(context.nodeName, { pod: reference, uid, ifname }, pod),
    reservedFor,
    claimed: reservedFor?.kind === 'IPAMClaim' ? await claimedBy(context, reservedFor, signal) : [],
  };
}

export function holderOf(
  node: string,
  { pod: reference, uid, ifname }: Pick<AllocateRequest, 'pod' | 'uid' | 'ifname'>,
  pod: LocalPod | undefined,
): NewHolder {
  return {
    node,
    namespace: reference?.namespace,
    pod: reference?.name,
    uid,
    interface: ifname,
    instance: pod?.instance,
  };
}

/** Whether an address that exists may be this interface's. Only the launchers of a migrating virtual machine share one. */
export function mayHold(
  object: PodAddressInfo,
  { holder, reservedFor }: Omit<AddressRequester, 'claimed'>,
): boolean {
  const own = object.holders.find((each) => isSameHolder(each, holder));
  if (own) return !own.contested;
  if (!object.reservedFor && !reservedFor) {
    const guest = guestKeyOf(holder);
    const isSameGuest = guest !== undefined && object.holders.some((each) => guestKeyOf(each) === guest);
    return isSameGuest && object.holders.length < MAX_HOLDERS;
  }
  if (!isReservedFor(object, reservedFor)) return false;
  const isOtherLauncher = ({ instance }: NewHolder): boolean =>
    reservedFor?.kind === 'IPAMClaim' && instance !== undefined && instance === holder.instance;
  return object.holders.length < MAX_HOLDERS && object.holders.every(isOtherLauncher);
}

/** A static pod may have no mirror yet. */
async function podOf(
  { caches, client }: AgentContext,
  reference: PodReference,
  signal: AbortSignal,
): Promise<LocalPod | undefined> {
  const cached = caches.pods.get(keyOf(reference));
  if (cached && isSamePod(reference, cached)) return cached;
  const object = await client.get(Resources.pods, reference, signal);
  const pod = object && readPod(object);
  return pod && isSamePod(reference, pod) ? pod : undefined;
}

async function claimedBy(
  { client }: AgentContext,
  claim: Reservation,
  signal: AbortSignal,
): Promise<Address[]> {
  const object = isDnsSubdomain(claim.name)
    ? await client.get(Resources.ipamClaims, claim, signal)
    : undefined;
  if (object) return parsePrefixes(object.status?.ips).map(({ address }) => address);
  throw new Refusal(
    'try-later',
    `the pod's "ipam-claim-reference" names IPAMClaim ${quote(claim.name)}, which namespace ${claim.namespace} doesn't have. Create it, or correct the name`,
  );
}
