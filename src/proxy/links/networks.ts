/** Which networks a pod is on, and by which of the kernel's links. Pure. */
import { append } from '../../model/groups';
import { type Family, parseAddresses } from '../../model/net/address';
import { type SandboxRecord, UNIDENTIFIED } from '../../model/sandbox-record';
import { Memo } from '../memo';
import type { NodeView } from '../node-view';
import { kernelLinkOf } from './identity';
import type { Topology } from './topology';
import { type Interface, liveUplinkOf, type Uplink } from './uplink';

export interface AttachedNetwork {
  /** An attachment's name, or its PodNetwork's. */
  readonly key: string;
  /** Under the names that they have now, usable or not. */
  readonly interfaces: readonly Interface[];
  readonly uplink: Readonly<Record<Family, Uplink>>;
}

/** Every change to a Service plans every pod anew, and nearly always with the same networks. */
const lastResults = new WeakMap<
  Topology,
  { records: readonly SandboxRecord[]; keys: string; networks: readonly AttachedNetwork[] }
>();
const uplinks = new Memo<Topology, AttachedNetwork['uplink']>();

/** In the order of attachment. Only records that are ready count. */
export function attachedNetworks(
  records: readonly SandboxRecord[],
  topology: Topology,
  view: Pick<NodeView, 'networkOf'>,
): readonly AttachedNetwork[] {
  let keys = '';
  for (const { links = [] } of records)
    for (const { attachment } of links) keys += `${view.networkOf(attachment)} `;
  const last = lastResults.get(topology);
  if (last?.records === records && last.keys === keys) return last.networks;
  const networks = findNetworks(records, topology, view);
  lastResults.set(topology, { records, keys, networks });
  return networks;
}

function findNetworks(
  records: readonly SandboxRecord[],
  topology: Topology,
  view: Pick<NodeView, 'networkOf'>,
): AttachedNetwork[] {
  const networks = new Map<string, Interface[]>();
  for (const link of records.flatMap(({ phase, links = [] }) => (phase === 'ready' ? links : []))) {
    const key = view.networkOf(link.attachment);
    const name = kernelLinkOf(link, topology)?.name ?? UNIDENTIFIED;
    // Byway may stand both inside an attachment and after Multus, and so record one link twice.
    if (!networks.get(key)?.some((known) => known.name === name))
      append(networks, key, { name, gateways: parseAddresses(link.gateways) });
  }
  return [...networks].map(([key, interfaces]) => ({
    key,
    interfaces,
    uplink: uplinks.get(topology, JSON.stringify(interfaces), () => ({
      IPv4: liveUplinkOf(topology, interfaces, 'IPv4'),
      IPv6: liveUplinkOf(topology, interfaces, 'IPv6'),
    })),
  }));
}

export function interfacesOf(networks: readonly AttachedNetwork[]): Interface[] {
  return networks.flatMap(({ interfaces }) => interfaces);
}
