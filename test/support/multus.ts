/** What Multus and multus-service do to a running pod, done by hand. */
import { join } from 'node:path';
import { Annotation } from '../../src/model/api/names';
import { BACKEND_PORT, NETWORK, SERVICE_PORT } from '../lab/manifests';
import { CNI_BIN_DIR } from '../lab/node-config';

/** Gives the pod `net1` on the data link, and reports it in `network-status`. */
export async function attachAsMultus(tenant, pod, address) {
  await pod.node.run([
    'ip',
    'link',
    'add',
    'link',
    'data0',
    'name',
    'net1',
    'netns',
    pod.netnsOnNode,
    'type',
    'macvlan',
    'mode',
    'bridge',
  ]);
  await pod.run(['sh', '-ec', `ip address add ${address}/24 dev net1; ip link set net1 up`]);
  await reportLink(tenant, pod, address);
}

/** The same by calling the attachment's plugin, as Multus does. No DEL ever follows. */
export async function delegateAsMultus(tenant, pod, config) {
  const { namespace, name, uid } = pod.object.metadata;
  const result = await pod.node.run([join(CNI_BIN_DIR, config.type)], {
    input: JSON.stringify({ cniVersion: '1.0.0', name: NETWORK, ...config }),
    env: {
      CNI_COMMAND: 'ADD',
      CNI_CONTAINERID: `sandbox-${uid}`,
      CNI_NETNS: pod.netnsOnNode,
      CNI_IFNAME: 'net1',
      CNI_PATH: CNI_BIN_DIR,
      CNI_ARGS: `IgnoreUnknown=true;K8S_POD_NAMESPACE=${namespace};K8S_POD_NAME=${name};K8S_POD_UID=${uid}`,
    },
  });
  await reportLink(tenant, pod, JSON.parse(result).ips[0].address.split('/')[0]);
}

async function reportLink(tenant, pod, address) {
  const status = [
    { name: 'cluster', interface: 'eth0', ips: pod.object.status.podIPs.map(({ ip }) => ip), default: true },
    { name: `${tenant.namespace}/${NETWORK}`, interface: 'net1', ips: [address] },
  ];
  const annotations = { [Annotation.NetworkStatus]: JSON.stringify(status) };
  await tenant.cluster.request('PATCH', `/api/v1/namespaces/${tenant.namespace}/pods/${pod.name}`, {
    metadata: { annotations },
  });
}

/** Shell commands that install multus-service's chains and routes, in one flavour of iptables. */
export function oldProxyScript(flavour, vips, backend, source) {
  const nat = `iptables-${flavour} -t nat`;
  return [
    ...['SERVICES', 'SVC-ABCDEFGH23456777', 'SEP-ABCDEFGH23456777'].map((name) => `${nat} -N MULTUS-${name}`),
    `${nat} -A MULTUS-SEP-ABCDEFGH23456777 -p tcp -j DNAT --to-destination ${backend}:${BACKEND_PORT}`,
    `${nat} -A MULTUS-SVC-ABCDEFGH23456777 -j MULTUS-SEP-ABCDEFGH23456777`,
    ...vips.flatMap((vip) => [
      `${nat} -A MULTUS-SERVICES -d ${vip} -p tcp --dport ${SERVICE_PORT} -j MULTUS-SVC-ABCDEFGH23456777`,
      `ip route add ${vip} dev net1 proto kernel scope global src ${source}`,
    ]),
    `${nat} -I OUTPUT -m comment --comment 'multus service portals' -j MULTUS-SERVICES`,
  ].join('; ');
}
