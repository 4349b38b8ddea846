import type { Pod } from '../../kube/objects';
import {
  type Address,
  FAMILIES,
  formatAddress,
  ofFamily,
  parseAddresses,
  parsePrefix,
} from '../../model/net/address';
import { GATEWAY_INTERFACE } from '../../model/api/balancer';
import { GatewayAnnotation } from '../../model/api/metadata-keys';
import { Annotation, Label } from '../../model/api/names';
import { parseNetworkStatus } from '../../model/npwg/network-status';
import { isDead, type LinkState, parsePodReport } from '../../model/api/pod-report';
import { isUsable } from '../../diagnosis/objects/pod-links';

export interface CachedGateway {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly createdAt: string;
  readonly balancer: string;
  readonly balancerUid: string;
  readonly revision?: string;
  /** It was made from a class with `bgp`. */
  readonly speaksBgp?: boolean;
  readonly node?: string;
  readonly addresses: readonly string[];
  readonly staticAddresses: readonly string[];
  readonly mac?: string;
  /** The state of its link, if its node's agent says that that is dead. */
  readonly deadLink?: LinkState;
  readonly ready: boolean;
  readonly finished: boolean;
  readonly terminating: boolean;
  /** Why the scheduler or the kubelet holds it up. */
  readonly waitingReason?: string;
}

/** A pod that merely has the label is none of ours. */
export function trimGateway({ metadata, spec, status = {} }: Pod): CachedGateway | undefined {
  const { namespace, name, uid, labels, annotations = {} } = metadata;
  const owner = metadata.ownerReferences?.find((each) => each.controller && each.kind === 'LoadBalancer');
  if (!owner || owner.name !== labels?.[Label.Balancer]) return undefined;
  const primary = parseAddresses(status.podIPs?.map(({ ip }) => ip));
  const networks = parseNetworkStatus(annotations[Annotation.NetworkStatus], namespace, primary);
  const link =
    networks.kind === 'current'
      ? networks.entries.find((each) => each.interface === GATEWAY_INTERFACE)
      : undefined;
  const staticAddresses = annotations[GatewayAnnotation.Addresses]?.split(',') ?? [];
  return {
    namespace,
    name,
    uid,
    createdAt: metadata.creationTimestamp ?? '',
    balancer: owner.name,
    balancerUid: owner.uid,
    revision: annotations[GatewayAnnotation.Revision],
    speaksBgp: labels[Label.Announcer] === 'bgp',
    node: spec?.nodeName,
    addresses: link ? firstOfEachFamily([...staticAddresses.flatMap(hostOf), ...link.addresses]) : [],
    staticAddresses,
    mac: link?.mac,
    deadLink: deadLinkIn(annotations[Annotation.PodStatus], uid, primary),
    ...stateOf(status),
    terminating: metadata.deletionTimestamp !== undefined,
  };
}

function deadLinkIn(
  report: string | undefined,
  uid: string,
  primary: readonly Address[],
): LinkState | undefined {
  const links = parsePodReport(report, uid, primary)?.links;
  return links?.find((link) => link.interface === GATEWAY_INTERFACE && isDead(link.state))?.state;
}

export function hostOf(prefix: string): Address[] {
  const parsed = parsePrefix(prefix);
  return parsed ? [parsed.address] : [];
}

function firstOfEachFamily(addresses: readonly Address[]): string[] {
  return FAMILIES.flatMap((family) => ofFamily(addresses.filter(isUsable), family) ?? []).map(formatAddress);
}

function stateOf(
  status: NonNullable<Pod['status']>,
): Pick<CachedGateway, 'ready' | 'finished' | 'waitingReason'> {
  const { phase, conditions = [], containerStatuses = [] } = status;
  const unscheduled = conditions.find((each) => each.type === 'PodScheduled' && each.status === 'False');
  return {
    ready: conditions.some((each) => each.type === 'Ready' && each.status === 'True'),
    finished: phase === 'Succeeded' || phase === 'Failed',
    waitingReason: unscheduled?.message ?? containerStatuses[0]?.state?.waiting?.reason,
  };
}
