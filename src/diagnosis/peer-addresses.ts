/** Whose labels an address has, for policies. */
import type { BalancerStatus } from '../model/api/balancer';
import { GATEWAY_NAMESPACE } from '../model/api/names';
import { parseAddresses } from '../model/net/address';
import { isAttachmentName } from '../model/npwg/attachment-name';
import type { ClosedPorts } from '../model/policy/closed-ports';
import type { AddressUse } from './duplicate-addresses';
import type { PeerPod } from './objects/peer-pod';
import { isOlder, type PodInfo } from './objects/pod';

/** From the best evidence to the worst: IPAM gave it, the kernel has it, a guest reports it. */
const SOURCES = ['given', 'late', 'guest'] as const;

export interface PeerAddress extends AddressUse {
  readonly pod: PeerPod;
  readonly source: (typeof SOURCES)[number];
  readonly closed?: ClosedPorts;
}

/** `backend` is the verdict on the guest that it runs, if any. */
export function peerAddressesOf(pod: PeerPod, backend?: PodInfo): PeerAddress[] {
  const own = pod.links.flatMap(({ attachment, ...link }) =>
    (['given', 'late'] as const).flatMap((source) =>
      link[source].map((address) => ({ pod, attachment, address, source })),
    ),
  );
  const reported = (backend?.guest === undefined ? [] : backend.links).flatMap(
    ({ attachment, judged = [] }) =>
      judged.map((address) => ({ pod, attachment, address, source: 'guest' as const })),
  );
  return [...own, ...reported];
}

/** A balancer's addresses count as each of its gateways', since connections to backends come from them. */
export function sharedAddressesOf(pod: PeerPod, status: BalancerStatus): PeerAddress[] {
  const { network: attachment, members = [], shares = [] } = status;
  const isMember = pod.namespace === GATEWAY_NAMESPACE && members.some(({ name }) => name === pod.name);
  if (!isMember || !isAttachmentName(attachment)) return [];
  return parseAddresses(shares.flatMap(({ addresses }) => addresses)).map((address) => ({
    pod,
    attachment,
    address,
    source: 'given',
  }));
}

/**
 * Of the uses of one address on one network, the one that counts. A pod that is terminating may have given it up
 * already. Otherwise nobody takes an address from a pod that had it first, or on better evidence.
 */
export function holderAmong([first, ...others]: readonly [PeerAddress, ...PeerAddress[]]): PeerAddress {
  const rank = ({ pod, source }: PeerAddress): number =>
    SOURCES.indexOf(source) * 2 + Number(pod.terminating);
  return others.reduce((best, each) => {
    const order = rank(each) - rank(best);
    return order < 0 || (order === 0 && isOlder(each.pod, best.pod)) ? each : best;
  }, first);
}
