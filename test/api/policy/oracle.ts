/**
 * What MultiNetworkPolicies allow, by Kubernetes' rules for NetworkPolicy. It reads the API's own objects, and must
 * import nothing from `src`: a mistake that it shared with the product would go unseen.
 *
 * A cluster is `{ policies, pods, namespaces, podNetworks }`, each a list of objects.
 * A connection is `{ attachment, from, to, protocol, port }`, as it is after any translation.
 * Each end is `{ pod, address }`, where `pod` is `namespace/name`. `attachment` is the sender's.
 */
import { BlockList, isIPv6 } from 'node:net';

export const POLICY_FOR = 'k8s.v1.cni.cncf.io/policy-for';

export function allows(cluster, connection) {
  const { from, to } = connection;
  if (from.pod === to.pod) return true;
  return (
    passes(cluster, connection, { type: 'Egress', own: from, other: to }) &&
    passes(cluster, connection, { type: 'Ingress', own: to, other: from })
  );
}

function passes(cluster, connection, { type, own, other }) {
  const { namespace, labels } = podOf(cluster, own).metadata;
  const isolating = cluster.policies.filter(
    (policy) =>
      policy.metadata.namespace === namespace &&
      typesOf(policy.spec).includes(type) &&
      selects(policy.spec.podSelector, labels) &&
      networksOf(cluster, policy).includes(networkOf(cluster, connection.attachment)),
  );
  const [rules, peers] = type === 'Ingress' ? ['ingress', 'from'] : ['egress', 'to'];
  const matches = (rule) =>
    (rule.ports ?? []).every(isValidPort) &&
    noneOrSome(rule.ports, (port) => isPort(port, connection, podOf(cluster, connection.to))) &&
    noneOrSome(rule[peers], (peer) => isPeer(cluster, peer, namespace, other));
  return isolating.length === 0 || isolating.some(({ spec }) => spec[rules]?.some(matches));
}

function typesOf({ policyTypes, egress }) {
  if (policyTypes?.length) return policyTypes;
  return egress?.length ? ['Ingress', 'Egress'] : ['Ingress'];
}

function networksOf(cluster, { metadata }) {
  return (metadata.annotations?.[POLICY_FOR]?.split(',') ?? [])
    .map((name) => name.trim())
    .map((name) => networkOf(cluster, name.includes('/') ? name : `${metadata.namespace}/${name}`));
}

/** The attachments that a PodNetwork lists are one network. */
function networkOf({ podNetworks }, attachment) {
  return podNetworks.find(({ spec }) => spec.attachments.includes(attachment)) ?? attachment;
}

function isValidPort({ port, endPort }) {
  return endPort === undefined || (typeof port === 'number' && port <= endPort);
}

function isPort({ protocol = 'TCP', port, endPort = port }, connection, destination) {
  if (protocol !== connection.protocol) return false;
  if (port === undefined) return true;
  if (typeof port === 'number') return port <= connection.port && connection.port <= endPort;
  return destination.spec.containers
    .flatMap(({ ports = [] }) => ports)
    .some((own) => own.name === port && own.protocol === protocol && own.containerPort === connection.port);
}

function isPeer(cluster, { ipBlock, namespaceSelector, podSelector }, policyNamespace, end) {
  if (ipBlock) {
    const { cidr, except = [] } = ipBlock;
    return contains(cidr, end.address) && !except.some((block) => contains(block, end.address));
  }
  const { namespace, labels } = podOf(cluster, end).metadata;
  const { metadata } = cluster.namespaces.find((each) => each.metadata.name === namespace);
  const isInScope = namespaceSelector
    ? selects(namespaceSelector, metadata.labels)
    : namespace === policyNamespace;
  return isInScope && selects(podSelector, labels);
}

function selects({ matchLabels = {}, matchExpressions = [] } = {}, labels = {}) {
  const holds = ({ key, operator, values = [] }) =>
    ({
      In: values.includes(labels[key]),
      NotIn: !values.includes(labels[key]),
      Exists: key in labels,
      DoesNotExist: !(key in labels),
    })[operator];
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(holds)
  );
}

function contains(cidr, address) {
  const [first, length] = cidr.split('/');
  if (isIPv6(first) !== isIPv6(address)) return false;
  const family = isIPv6(address) ? 'ipv6' : 'ipv4';
  const block = new BlockList();
  block.addSubnet(first, Number(length), family);
  return block.check(address, family);
}

function noneOrSome(items, isMatch) {
  return !items?.length || items.some(isMatch);
}

function podOf({ pods }, { pod }) {
  return pods.find(({ metadata }) => `${metadata.namespace}/${metadata.name}` === pod);
}
