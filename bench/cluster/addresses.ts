import { AgentClient } from '../../src/agent/socket/client';
import { DEFAULT_STATE_DIR } from '../../src/model/api/names';
import { podAddressName, type PodAddressSpec } from '../../src/model/api/pod-address';
import { formatPrefix, type Prefix } from '../../src/model/net/address';
import type { JsonObject } from '../../src/model/typed-json';
import { StateLayout } from '../../src/state/layout';
import { attachment, pod } from '../../test/lab/manifests';
import { nowMs } from '../clock';
import { progress } from '../progress';
import { inParallel } from '../repeat';
import type { BenchCluster } from './cluster';
import { MACVLAN } from './cni';
import type { BenchNode } from './node';
import type { PodName } from './pod';
import { nodeName, POD_ADDRESSES, PODS } from './workload';

/** An attachment whose addresses are Byway's. */
export interface Network {
  readonly name: string;
  readonly ipam: JsonObject;
}

let serial = 0;

export async function addNetwork({ api }: BenchCluster, { name, ipam }: Network): Promise<void> {
  await api.apply([attachment(name, { ...MACVLAN, name, ipam }) as object], 'default');
}

/** Writes a Pod on node 2 for each address, and the PodAddress that its agent would have made. */
export async function occupy(
  cluster: BenchCluster,
  network: Network,
  used: readonly Prefix[],
): Promise<void> {
  const node = nodeName(2);
  await inParallel([...used.entries()], 16, async ([index, prefix]) => {
    progress(`writing address ${index + 1} of ${used.length}`);
    const { namespace, name, uid } = await createPod(cluster, network, node);
    const holder = { node, namespace, pod: name, uid, interface: 'net1', since: new Date().toISOString() };
    await cluster.api.request('POST', POD_ADDRESSES, {
      apiVersion: 'byway.dev/v1alpha1',
      kind: 'PodAddress',
      metadata: { name: podAddressName({ networkName: '', address: prefix.address }) },
      spec: { address: formatPrefix(prefix), holders: [holder] } satisfies PodAddressSpec,
    });
  });
}

/** Asks the node's agent for a new pod's address as the plugin does, and returns how long that took. Leaves nothing. */
export async function timeAllocation(node: BenchNode, network: Network): Promise<number> {
  const { cluster } = node;
  const { namespace, name, uid } = await createPod(cluster, network, node.name);
  const client = new AgentClient(new StateLayout(node.path(DEFAULT_STATE_DIR)));
  const request = {
    pod: { namespace, name, uid },
    uid,
    ifname: 'net1',
    ipam: network.ipam,
    requested: [null],
  };
  await node.accounting.untilIdle();

  const beganMs = nowMs();
  const reply = client.allocate(request);
  const ms = nowMs() - beganMs;

  const [address] = reply && 'addresses' in reply ? reply.addresses : [];
  if (!address) throw new Error(`allocate in ${network.name}: ${JSON.stringify(reply ?? 'no answer')}`);
  const path = `${POD_ADDRESSES}/${podAddressName({ networkName: '', address })}`;
  const { spec } = (await cluster.api.get(path)) as { spec: PodAddressSpec };
  if (spec.holders?.map((holder) => holder.uid).join() !== uid)
    throw new Error(`${address} is another pod's`);
  await cluster.api.request('DELETE', path);
  await cluster.api.request('DELETE', `${PODS}/${name}?gracePeriodSeconds=0`);
  return ms;
}

async function createPod({ api }: BenchCluster, network: Network, node: string): Promise<PodName> {
  const manifest: unknown = pod(`holder-${++serial}`, { node, networks: network.name });
  return ((await api.request('POST', PODS, manifest)) as { metadata: PodName }).metadata;
}
