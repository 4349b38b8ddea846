/** The oracle test's nine pods, and every connection that it tries between them. */
import { isIPv6 } from 'node:net';

export const NAMESPACES = ['red', 'green', 'blue'];
/** A PodNetwork joins these two. Each pod is on one of them. */
export const JOINED = ['red/left', 'green/right'];
/** Another network, which some pods are on as well. */
export const OTHER = 'blue/other';
export const [JOINED_SUBNET, OTHER_SUBNET] = [60, 61];
/** The last byte of each pod's addresses: some are neighbours, and some at the ends of blocks. */
export const HOSTS = [2, 3, 4, 15, 16, 31, 33, 64, 127];
export const PORTS = [5000, 5001, 5002];
export const PROTOCOLS = ['TCP', 'UDP', 'SCTP'];
export const PORT_NAMES = { TCP: 'web', UDP: 'dns', SCTP: 'signal' };

export function addressesOf(subnet, host) {
  return [`10.${subnet}.0.${host}`, `fd00:${subnet}::${host.toString(16)}`];
}

/** Resolves to the pods, the connections, and the objects that the oracle reads. */
export async function buildCluster(rig) {
  const namespaces = await Promise.all(NAMESPACES.map((name) => rig.namespace(name)));
  await Promise.all(JOINED.map((key) => rig.attachment(key, JOINED_SUBNET)));
  await rig.attachment(OTHER, OTHER_SUBNET);
  const podNetworks = [await rig.podNetwork('joined', JOINED)];
  const members = await Promise.all(HOSTS.map((_, index) => startMember(rig, index)));
  const pods = await Promise.all(members.map(({ pod }) => rig.api.get(pod.path)));
  return {
    pods: members.map(({ pod }) => pod),
    connections: members.flatMap((from) => members.flatMap((to) => connectionsBetween(from, to))),
    objects: { policies: [], pods, namespaces, podNetworks },
  };
}

/** A pod, and a Service whose only backend it is. Each namespace has pods on both nodes and both attachments. */
async function startMember(rig, index) {
  const [namespace, name] = [NAMESPACES[Math.floor(index / 3)], `pod-${index}`];
  const links = [
    { attachment: JOINED[(index >> 1) % 2], addresses: addressesOf(JOINED_SUBNET, HOSTS[index]) },
  ];
  if (index % 3 === 0 || index === 1) {
    links.push({ attachment: OTHER, addresses: addressesOf(OTHER_SUBNET, HOSTS[index]) });
  }
  const networks = links.map(({ attachment, addresses }) => {
    const [namespace, name] = attachment.split('/');
    return { namespace, name, ips: addresses };
  });
  const ports = namedPorts(index);
  const pod = await rig.runningPod(rig.nodes[index % 2], networks, {
    namespace,
    name,
    ports,
    labels: { name },
  });
  expect(Object.values(pod.addresses)).toEqual(links.map(({ addresses }) => addresses));
  // A Service's port is never its target's number, but one that policies name too.
  const servicePorts = ports.map(({ name, protocol, containerPort }) => ({
    name,
    protocol,
    port: PORTS.find((port) => port !== containerPort),
    targetPort: containerPort,
  }));
  const { spec } = await rig.service(namespace, name, {
    network: JOINED[index % 2],
    spec: { selector: { name }, ports: servicePorts },
  });
  return { key: `${namespace}/${name}`, pod, links, service: spec };
}

/** A name's number differs from pod to pod. One pod lacks a name, and one has two names' protocols swapped. */
function namedPorts(index) {
  const names = index === 4 ? { ...PORT_NAMES, TCP: PORT_NAMES.UDP, UDP: PORT_NAMES.TCP } : PORT_NAMES;
  return PROTOCOLS.map((protocol, offset) => ({
    name: index === 8 && protocol === 'TCP' ? 'unusual' : names[protocol],
    protocol,
    containerPort: PORTS[(index + offset) % PORTS.length],
  }));
}

/** Each has what the rig sends, and as `judged`, what the oracle is asked. */
function connectionsBetween(from, to) {
  return from.links.slice(0, to.links.length).flatMap(({ attachment, addresses }, link) =>
    addresses.flatMap((source, family) => {
      const backend = to.links[link].addresses[family];
      const clusterIP = to.service.clusterIPs.find((address) => isIPv6(address) === isIPv6(source));
      const direct = PROTOCOLS.flatMap((protocol) =>
        PORTS.map((port) => ({ protocol, address: backend, port, targetPort: port })),
      );
      const translated = link === 0 ? to.service.ports.map((port) => ({ ...port, address: clusterIP })) : [];
      return [...direct, ...translated].map(({ protocol, address, port, targetPort }) => ({
        ...{ from: from.pod, to: to.pod, protocol, address, port, targetPort },
        title:
          `${from.key} (${source}) to ${to.key} (${backend}) ${protocol} ${targetPort}` +
          (address === backend ? '' : ` through ${address} port ${port}`),
        judged: {
          attachment,
          from: { pod: from.key, address: source },
          to: { pod: to.key, address: backend },
          protocol,
          port: targetPort,
        },
      }));
    }),
  );
}
