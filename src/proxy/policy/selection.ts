/** Which policies and restricted Services bear on each of a pod's links. Pure. */
import type { KernelLink } from '../../linux/rtnetlink/links';
import type { Address } from '../../model/net/address';
import { allowingNothing, DIRECTIONS, isPortName } from '../../model/policy/policy';
import { restrictedPorts } from '../../model/policy/target-ports';
import {
  type PodReference,
  type RecordedLink,
  type SandboxRecord,
  UNIDENTIFIED,
} from '../../model/sandbox-record';
import { matches } from '../../model/selector';
import { addressesOn, kernelLinkOf } from '../links/identity';
import type { KernelLinks } from '../links/topology';
import { Memo } from '../memo';
import type { NodeView } from '../node-view';
import { type Filter, policyFilter, visibilityFilter } from './filter';
import type { NamespacePolicies, PodLabels } from './view';

/** Pods that the same policies and Services select share this very object. */
export interface Selection {
  /** Tells it from the namespace's others. */
  readonly key: string;
  readonly policies: readonly string[];
  readonly services: readonly string[];
  readonly filters: readonly Filter[];
  /** The pod is unknown, and a policy may select it, or a restricted Service may name one of its ports. */
  readonly lacksLabels: boolean;
}

export interface SelectedLink {
  /** Absent for a link that may be on any network. */
  readonly recorded?: RecordedLink;
  /** Absent if the kernel doesn't have it. */
  readonly link?: KernelLink;
  readonly selection: Selection;
}

export interface PodSelection {
  readonly namespace: NamespacePolicies;
  /** Only those that something selects. */
  readonly links: readonly SelectedLink[];
  readonly kernel: KernelLinks;
  /** The indexes of all its secondary links, if those are on several networks. */
  readonly allLinks?: readonly number[];
  /** The node hasn't seen the pod, and so it is isolated as if every policy selected it. */
  readonly lacksLabels: boolean;
}

/** As Multus and KubeVirt name them. */
const SECONDARY_NAME = /^(net\d+|pod[0-9a-f]{11})$/;
const UNKNOWN_POD = {};

const shared = new Memo<NamespacePolicies, Selection>();
const ofPods = new Memo<NamespacePolicies, Memo<object, Selection>>();

/** Absent if nothing selects the pod. */
export function selectPolicies(
  pod: PodReference,
  records: readonly SandboxRecord[],
  kernel: KernelLinks,
  view: Pick<NodeView, 'policy' | 'networkOf'>,
): PodSelection | undefined {
  const namespace = view.policy.policiesIn(pod.namespace);
  if (!namespace) return undefined;
  const labels = view.policy.labelsOf(pod);
  const known = ofPods.get(namespace, 0, () => new Memo());
  const places = placesOf(records, kernel, view, namespace);
  const links = places.flatMap(({ network, ...place }) => {
    const given = place.recorded?.identity?.addresses ?? [];
    const addresses = [...given, ...(place.link ? addressesOn(place.link, kernel) : [])];
    const selection = known.get(labels ?? UNKNOWN_POD, `${network} ${addresses.join()}`, () =>
      selectionOf(namespace, { name: pod.namespace, network, labels, addresses }),
    );
    return selection.filters.length > 0 || selection.lacksLabels ? { ...place, selection } : [];
  });
  const lacksLabels = links.some(({ selection }) => selection.lacksLabels);
  const isOnSeveral = places.some(({ network }) => network !== places[0]?.network);
  const allLinks = isOnSeveral ? [...new Set(places.flatMap(({ link }) => link?.index ?? []))] : undefined;
  return links.length > 0 ? { namespace, links, kernel, allLinks, lacksLabels } : undefined;
}

/** Each link with each network that it may be on. */
function placesOf(
  records: readonly SandboxRecord[],
  kernel: KernelLinks,
  view: Pick<NodeView, 'networkOf'>,
  { policies, targets }: NamespacePolicies,
): (Omit<SelectedLink, 'selection'> & { network: string })[] {
  const ready = records.filter(({ phase }) => phase === 'ready');
  // Under Multus a pod's owner can change `links` through network-status, and would so escape the policy.
  const observed = ready.flatMap(({ observedLinks = [] }) =>
    observedLinks.filter((each) => kernelLinkOf(each, kernel)),
  );
  const places = [...ready.flatMap(({ links = [] }) => links), ...observed].map((recorded) => ({
    recorded,
    link: kernelLinkOf(recorded, kernel),
    network: view.networkOf(recorded.attachment),
  }));
  const unplaced = [
    ...places.flatMap(({ recorded, network }) => (recorded.ifname === UNIDENTIFIED ? network : [])),
    ...(ready.some(({ links }) => links === undefined)
      ? [...policies.flatMap(({ networks }) => networks), ...targets.map(({ network }) => network)]
      : []),
  ];
  const others = kernel.links.filter(
    (link) => SECONDARY_NAME.test(link.name) && !places.some((place) => place.link === link),
  );
  return [
    ...places,
    ...[...new Set(unplaced)].flatMap((network) => others.map((link) => ({ link, network }))),
  ];
}

function selectionOf(
  namespace: NamespacePolicies,
  pod: { name: string; network: string; labels?: PodLabels; addresses: readonly Address[] },
): Selection {
  const { network, labels, addresses } = pod;
  const namedPorts = labels?.namedPorts ?? [];
  const policies = namespace.policies.flatMap((policy) => {
    if (!policy.networks.includes(network)) return [];
    if (labels) return matches(policy.podSelector, labels.labels) ? policy : [];
    return policy.podSelector.length === 0 ? policy : allowingNothing(policy);
  });
  const targets = namespace.targets.filter((target) => target.network === network);
  const restricted = restrictedPorts(targets, { labels: labels?.labels, namedPorts, addresses });
  const names = policies.map(({ name }) => name);
  const closed = restricted.map((each) => [
    each.protocol,
    each.port,
    each.targets.map(({ service }) => service),
  ]);
  const hasNames = policies.some(({ ingress }) => ingress?.some(({ ports }) => ports?.some(isPortName)));
  const key = JSON.stringify([network, labels && (hasNames ? namedPorts : []), names, closed]);
  return shared.get(namespace, key, () => ({
    key,
    lacksLabels:
      !labels &&
      (names.length > 0 || targets.some(({ visibility, ports }) => visibility && ports.some(isPortName))),
    policies: names,
    services: [...new Set(restricted.flatMap((each) => each.targets.map(({ service }) => service)))],
    filters: [
      ...DIRECTIONS.filter((direction) => policies.some((policy) => policy[direction])).map((direction) =>
        policyFilter(
          direction,
          network,
          policies.flatMap((policy) => policy[direction] ?? []),
          namedPorts,
        ),
      ),
      ...(restricted.length > 0 ? [visibilityFilter(pod.name, network, restricted)] : []),
    ],
  }));
}
