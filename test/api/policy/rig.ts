import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { run } from '../../lab/command';
import { attachment, service } from '../../lab/manifests';
import { eventually } from '../../support/eventually';
import { startRig as startIpamRig } from '../ipam/rig';

const POLICY_API = '/apis/k8s.cni.cncf.io/v1beta1';
export const POLICIES = `${POLICY_API}/multi-networkpolicies`;
export const policiesIn = (namespace) => `${POLICY_API}/namespaces/${namespace}/multi-networkpolicies`;

/** Connections leave from ports between these, so tests listen on others. */
const [FIRST_SOURCE_PORT, SOURCE_PORTS] = [10_000, 50_000];

/** The IPAM rig's controller and two nodes, with what it takes to write policies and to try connections. */
export async function startRig() {
  const base = await startIpamRig();
  const { api, controller } = base;
  const sweep = join(api.directory, 'sweep');
  await run(['cc', '-Wall', '-Wextra', '-Werror', join(__dirname, 'sweep.c'), '-o', sweep]);
  await controller.waitUntil(() => api.get(POLICIES));
  const links = new Map();
  let [pods, sourcePorts] = [0, 0];

  /** Makes or changes an object, and returns it. Fields that an earlier call set and this one lacks are removed. */
  const apply = (collection, object) =>
    api.request(
      'PATCH',
      `${collection}/${object.metadata.name}?fieldManager=test`,
      object,
      'application/apply-patch+yaml',
    );

  const rig = {
    api,
    controller,
    nodes: base.nodes,
    namespace: (name, labels = {}) =>
      apply('/api/v1/namespaces', { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } }),

    /** Makes the attachment `namespace/name`, open to all, on 10.<subnet>.0.0/24 and fd00:<subnet>::/64. */
    async attachment(key, subnet) {
      // On a shared link, either interface of a pod would answer ARP for the other's address.
      const master = `data${subnet}`;
      if (!links.has(master)) links.set(master, api.site.ip(`link add ${master} up type bridge`));
      await links.get(master);
      const [namespace, name] = key.split('/');
      const ipRanges = [{ range: `10.${subnet}.0.0/24` }, { range: `fd00:${subnet}::/64` }];
      return apply(`/apis/k8s.cni.cncf.io/v1/namespaces/${namespace}/network-attachment-definitions`, {
        ...attachment(name, { type: 'macvlan', master, ipam: { type: 'byway', ipRanges } }),
        metadata: { name, annotations: { 'byway.dev/allowed-namespaces': '*' } },
      });
    },

    podNetwork: (name, attachments) =>
      apply('/apis/byway.dev/v1alpha1/podnetworks', {
        apiVersion: 'byway.dev/v1alpha1',
        kind: 'PodNetwork',
        metadata: { name },
        spec: { attachments },
      }),

    /** A pod's object and its sandbox, before ADD. `options` are its metadata, and its container's `ports`. */
    pod: base.pod,

    /** A pod that runs and is ready. Its `addresses` are by interface. */
    async runningPod(node, networks, options = {}) {
      const podIP = `10.244.1.${++pods + 1}`;
      const pod = await base.pod(node, networks, options);
      const prevResult = { ...pod.prevResult, ips: [{ address: `${podIP}/24`, interface: 0 }] };
      expect(await pod.call('ADD', { prevResult })).toMatchObject({ code: 0, stderr: '' });
      // A merge patch would remove the agent's condition.
      const status = {
        phase: 'Running',
        podIP,
        podIPs: [{ ip: podIP }],
        conditions: [{ type: 'Ready', status: 'True' }],
      };
      await api.request('PATCH', `${pod.path}/status`, { status }, 'application/strategic-merge-patch+json');
      return Object.assign(pod, { addresses: await pod.links() });
    },

    /** Sets a pod's labels, removes those that are null, and returns its object. */
    label: (pod, labels) => api.request('PATCH', pod.path, { metadata: { labels } }),

    /** Makes or changes a dual-stack Service. `options` are those of the lab's `service`. */
    service: (namespace, name, { spec = {}, ...options }) =>
      apply(
        `/api/v1/namespaces/${namespace}/services`,
        service(name, { ...options, spec: { ipFamilyPolicy: 'RequireDualStack', ...spec } }),
      ),

    /** Makes or changes a policy, given its `metadata` and `spec`. */
    policy: (object) =>
      apply(policiesIn(object.metadata.namespace), {
        apiVersion: 'k8s.cni.cncf.io/v1beta1',
        kind: 'MultiNetworkPolicy',
        ...object,
      }),

    deletePolicy: ({ metadata }) =>
      api.request('DELETE', `${policiesIn(metadata.namespace)}/${metadata.name}`),

    /**
     * Tries connections, all at once, and resolves to the outcome of each: see `sweep.c`. One is from the pod `from` to
     * `address` and `port`. The pod `to` listens for it on `targetPort`. No server needs to run, and only one call may.
     */
    async connect(connections) {
      // Conntrack would let a connection through as established if it had the ports of an earlier one.
      const uses = new Map();
      const lines = connections.map(({ from, to, address, port, targetPort = port, protocol = 'TCP' }) => {
        const flow = [from.netns, to.netns, isIPv6(address), protocol, targetPort].join();
        uses.set(flow, (uses.get(flow) ?? 0) + 1);
        const sourcePort = FIRST_SOURCE_PORT + ((sourcePorts + uses.get(flow)) % SOURCE_PORTS);
        return [protocol, from.netns, sourcePort, address, port, to.netns, targetPort].join(' ');
      });
      sourcePorts += Math.max(...uses.values());
      return (await api.site.run([sweep], { input: lines.join('\n') })).trim().split('\n');
    },

    /** Waits until the connections have these outcomes. */
    expectOutcomes: (connections, outcomes) =>
      eventually(async () => expect(await rig.connect(connections)).toEqual(outcomes)),
  };
  return rig;
}
