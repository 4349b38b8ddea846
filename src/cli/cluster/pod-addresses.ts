/** What `status` and `explain` both know and say of Byway's IPAM. */
import { type PodAddressInfo, trimPodAddress } from '../../diagnosis/objects/pod-address';
import type { RangeUsage } from '../../diagnosis/range-usage';
import { isApiError, NO_SUCH_RESOURCE } from '../../kube/api-error';
import { keyOf } from '../../kube/objects';
import { Resources } from '../../kube/resources';
import { Label, MANAGER } from '../../model/api/names';
import type { AddressHolder } from '../../model/api/pod-address';
import { append } from '../../model/groups';
import { type Address, formatAddress, parseAddresses } from '../../model/net/address';
import { describeRange } from '../../model/npwg/ipam-config';
import type { Problem } from '../../model/problem';
import { error, warning } from '../check';
import { some } from '../output/words';
import { agentOn } from './daemons';
import { type ClusterFacts, mayListPods } from './facts';
import { ifAllowed, type Lister, withoutCrd } from './gather';
import type { PodFacts } from './pods';

export const NO_POD_ADDRESSES = 'you may not list PodAddresses';

export interface PodAddressFacts {
  /** Absent if the user may not list them. */
  readonly podAddresses?: readonly PodAddressInfo[];
  readonly lacksPodAddressCrd?: true;
  /** Those that pools have given to load balancers. Absent if the user may not list IPAddresses. */
  readonly poolAddresses?: readonly Address[];
}

export async function gatherPodAddresses(client: Lister): Promise<PodAddressFacts> {
  const own = { labelSelector: `${Label.AddressManagedBy}=${MANAGER}`, metadataOnly: true };
  const [ofPods, ofPools] = await Promise.all([
    listPodAddresses(client),
    ifAllowed(client.list(Resources.ipAddresses, own).catch(withoutCrd([]))),
  ]);
  return {
    ...ofPods,
    poolAddresses: ofPools && parseAddresses(ofPools.map(({ metadata }) => metadata.name)),
  };
}

async function listPodAddresses(client: Lister): Promise<PodAddressFacts> {
  const podAddresses: PodAddressInfo[] = [];
  try {
    await client.listEach(Resources.podAddresses, {}, (object) => {
      const info = trimPodAddress(object);
      if (info) podAddresses.push(info);
    });
    return { podAddresses };
  } catch (failure) {
    if (isApiError(failure, NO_SUCH_RESOURCE)) return { podAddresses, lacksPodAddressCrd: true };
    if (isApiError(failure, 403)) return {};
    throw failure;
  }
}

/** Not by UID: a runtime knows a static pod by another than the API does, and may pass none. */
export function isHolder(holder: AddressHolder, { namespace, name, nodeName }: PodFacts): boolean {
  return holder.namespace === namespace && holder.pod === name && holder.node === nodeName;
}

export function rangeFull({ range, attachments, used, reserved }: RangeUsage): Problem {
  const kept =
    reserved > 0n ? `, and ${reserved} reserved for StatefulSets, IPAMClaims or load balancers` : '';
  return warning(
    'RangeFull',
    `No new pod can start on ${some(attachments)}, as the ${describeRange(range)} is full, with ${used} in use${kept}`,
    'Widen the range in spec.config, or delete what no longer needs an address; "kubectl get podaddresses" shows who has one',
  );
}

export function podAddressCrdMissing(attachments: readonly string[]): Problem {
  return error(
    'PodAddressCRDMissing',
    `No new pod can start on ${some(attachments)}, as Byway's IPAM needs the CustomResourceDefinition podaddresses.byway.dev`,
    'Run "kubectl apply --server-side --force-conflicts -f conf/crds", as Helm adds no CRD in an upgrade',
  );
}

export function ipamPluginMissing(attachments: readonly string[], nodes: readonly string[]): Problem {
  return warning(
    'IPAMPluginMissing',
    `No pod can start on ${some(attachments)} on ${some(nodes)}, where the plugin directory has no "byway" to give it an address`,
    'Have the agent run with --install, and with another --placement than none (placement in the chart)',
  );
}

/**
 * Only a node's own agent can tell that a pod's sandbox is gone. The controller frees the address instead if the Node
 * is gone, or if the address was adopted on a node that never had an agent.
 */
export function strandedAddresses(facts: ClusterFacts, addresses: readonly PodAddressInfo[]): Problem[] {
  const { daemons, nodes, pods } = facts;
  if (!daemons) return [];
  const staying = new Set(
    [...pods.values()]
      .flat()
      .flatMap((pod) => (pod.terminating ? [] : `${keyOf(pod)} ${pod.nodeName ?? ''}`)),
  );
  const byNode = new Map<string, string[]>();
  for (const { address, holders } of addresses)
    for (const { namespace, pod: name, node, adopted } of holders) {
      const { state } = agentOn(daemons, node);
      const isSilent = state === 'Down' || (state === 'Absent' && !adopted);
      if (!isSilent || nodes?.has(node) === false || namespace === undefined || name === undefined) continue;
      if (mayListPods(facts, namespace) && !staying.has(`${namespace}/${name} ${node}`))
        append(byNode, node, `${formatAddress(address)} (${namespace}/${name})`);
    }
  return [...byNode].map(([node, held]) =>
    warning(
      'AddressesNotReleased',
      `Deleted or finished pods still hold ${some(held)}, as no agent on ${node} can confirm that they have stopped`,
      `Bring the node and its agent back. Or, once the machine is really off, run "kubectl delete node ${node}" or "kubectl taint node ${node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"`,
    ),
  );
}
