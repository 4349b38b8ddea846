/** What filters a pod's connections on one network: its policies, and the visibility of the Services that it backs. */
import type { DestinationPort } from '../../../diagnosis/connection';
import { type NetworkTargets, targetsByNetwork } from '../../../diagnosis/visibility';
import { keyOf } from '../../../kube/objects';
import { hostPrefix, parseAddresses } from '../../../model/net/address';
import type { AttachmentName } from '../../../model/npwg/attachment-name';
import { DMZ_PODS, podsOfNamespace } from '../../../model/policy/peer-selector';
import type { Direction, Policy } from '../../../model/policy/policy';
import type { PolicyInfo } from '../../../model/policy/read-policy';
import { restrictedPorts, type TargetPorts } from '../../../model/policy/target-ports';
import { Memo } from '../../../proxy/memo';
import { readSlice } from '../../../proxy/services/endpoint-slices';
import { backendOf, type ClusterFacts } from '../../cluster/facts';
import type { PodFacts } from '../../cluster/pods';
import { policiesMatching } from '../../cluster/policies';

export type NamedRules = Pick<Policy, 'name' | Direction>;

export interface SelectingPolicies {
  readonly certain: readonly PolicyInfo[];
  /** Those for other attachments, if the user may not read which attachments are one network. */
  readonly possible: readonly PolicyInfo[];
}

const selecting = new Memo<ClusterFacts, SelectingPolicies>();
const targeting = new Memo<ClusterFacts, NetworkTargets>();
const restricted = new Memo<ClusterFacts, ReadonlyMap<string, readonly TargetPorts[]>>();

export function policiesOn(
  facts: ClusterFacts,
  pod: PodFacts,
  attachment: AttachmentName,
): SelectingPolicies {
  return selecting.get(facts, `${keyOf(pod)} ${attachment}`, () => {
    const network = facts.networks.keyOf(attachment);
    const all = policiesMatching(facts, pod).filter(({ attachments }) => attachments.length > 0);
    const isOnNetwork = ({ attachments }: PolicyInfo): boolean =>
      attachments.some((each) => facts.networks.keyOf(each) === network);
    return {
      certain: all.filter(isOnNetwork),
      possible: facts.podNetworks ? [] : all.filter((policy) => !isOnNetwork(policy)),
    };
  });
}

/** The restricted Services that close this port of the pod, each as the policy that would do the same. */
export function visibilityRules(
  facts: ClusterFacts,
  pod: PodFacts,
  attachment: AttachmentName,
  { protocol, port }: DestinationPort,
): NamedRules[] {
  const { namespace, labels, running } = pod;
  const ports = restricted.get(facts, `${keyOf(pod)} ${attachment}`, () => {
    const targets = targetsIn(facts, namespace).get(facts.networks.keyOf(attachment)) ?? [];
    const addresses = backendOf(facts, pod)?.links.flatMap((link) => link.addresses) ?? [];
    const closed = restrictedPorts(targets, { labels, namedPorts: running?.namedPorts ?? [], addresses });
    return new Map(closed.map((each) => [`${each.protocol} ${each.port}`, each.targets]));
  });
  return (ports.get(`${protocol} ${port}`) ?? []).map(({ service, visibility }) => {
    const selectors = [podsOfNamespace(namespace), ...(visibility === 'dmz' ? [DMZ_PODS] : [])];
    const blocks = parseAddresses(gatewayAddresses(facts, `${namespace}/${service}`)).map((address) => ({
      cidr: hostPrefix(address),
      except: [],
    }));
    return { name: service, ingress: [{ index: 0, peers: { selectors, blocks } }] };
  });
}

export function targetsIn(facts: ClusterFacts, namespace: string): NetworkTargets {
  return targeting.get(facts, namespace, () =>
    targetsByNetwork(
      facts.services.filter((service) => service.namespace === namespace),
      facts.networks,
      (key) => facts.slices.get(key)?.flatMap((each) => readSlice(each) ?? []) ?? [],
    ),
  );
}

function gatewayAddresses({ balancers = [] }: ClusterFacts, service: string): string[] {
  return balancers
    .filter(({ status }) =>
      status?.shares?.some(({ ports }) => ports.some((port) => keyOf(port.service) === service)),
    )
    .flatMap(({ status }) => status?.members?.flatMap(({ addresses }) => addresses) ?? []);
}
