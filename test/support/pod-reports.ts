/** Pods of an `AgentNode` that have both a sandbox and an API object, and what the agent says of them. */
import { Annotation } from '../../src/model/api/names';

let serial = 0;

/** A sandbox with `eth0`, and its running pod, which is named after it. `call` passes the pod's identity. */
export async function runningPod(node, networks, status = undefined) {
  const sandbox = await node.sandbox(networks ?? '');
  const address = `10.244.7.${++serial}`;
  await sandbox.run(`ip link add eth0 up type veth peer name far-eth0; ip link set far-eth0 up
    ip address add ${address}/24 dev eth0; ip route add default via 10.244.7.254`);
  const { uid } = (await node.podObject(sandbox.id, { address, networks, status })).metadata;
  const CNI_ARGS = `K8S_POD_NAMESPACE=default;K8S_POD_NAME=${sandbox.id};K8S_POD_UID=${uid}`;
  const prevResult = { ...sandbox.prevResult, ips: [{ address: `${address}/24`, interface: 0 }] };
  const call = sandbox.call.bind(sandbox);
  return Object.assign(sandbox, {
    uid,
    address,
    call: (verb, config = {}, env = {}) => call(verb, { prevResult, ...config }, { CNI_ARGS, ...env }),
  });
}

export async function attachedPod(node, networks) {
  const pod = await runningPod(node, networks);
  expect(await pod.call('ADD')).toMatchObject({ code: 0, stderr: '' });
  return pod;
}

export async function annotationsOf({ node, id }) {
  return (await node.api.get(`/api/v1/namespaces/default/pods/${id}`)).metadata.annotations;
}

export async function reportOf(pod) {
  return JSON.parse((await annotationsOf(pod))[Annotation.PodStatus]);
}

/** The annotations of the agent's Lease. */
export async function agentReport({ api }) {
  return (await api.get('/apis/coordination.k8s.io/v1/namespaces/byway-system/leases/agent-n1')).metadata
    .annotations;
}
