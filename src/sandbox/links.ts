import { parseAddresses } from '../model/address';
import { egressOf, type Interface, isSettling, type Topology } from '../proxy/egress';
import { type AttachedNetwork, type Client, plan, type Plan } from '../proxy/plan';
import type { StoredRecord } from '../state/record';
import type { SandboxRecord } from '../state/sandbox-record';
import type { ClusterView } from '../state/snapshot';

const NO_EGRESS = {
  IPv4: { links: [], sources: [], nextHops: [] },
  IPv6: { links: [], sources: [], nextHops: [] },
};

/** A sandbox's networks in the order of attachment, each with the ways out to it. */
export interface Wiring {
  readonly networks: readonly { readonly network: string; readonly egress: AttachedNetwork['egress'] }[];
  /** Duplicate address detection is under way, so there will soon be more. */
  readonly settling: boolean;
}

/** The interfaces of the records that are ready, by network. */
export function interfacesOf(records: readonly SandboxRecord[], view: ClusterView): Map<string, Interface[]> {
  const networks = new Map<string, Interface[]>();
  for (const { attachment, ifname, gateways } of records.flatMap(({ phase, links = [] }) =>
    phase === 'ready' ? links : [],
  )) {
    const network = view.networkOf(attachment);
    const known = networks.get(network) ?? [];
    // Byway may stand both inside an attachment and after Multus, and so record one link twice.
    if (known.some(({ name }) => name === ifname)) continue;
    networks.set(network, [...known, { name: ifname, gateways: parseAddresses(gateways) }]);
  }
  return networks;
}

export function wiringOf(interfaces: ReadonlyMap<string, readonly Interface[]>, topology: Topology): Wiring {
  return {
    networks: [...interfaces].map(([network, own]) => ({
      network,
      egress: { IPv4: egressOf(topology, own, 'IPv4'), IPv6: egressOf(topology, own, 'IPv6') },
    })),
    settling: isSettling(topology, [...interfaces.values()].flat()),
  };
}

export function planSandbox(records: readonly SandboxRecord[], wiring: Wiring, view: ClusterView): Plan {
  return plan(
    clientOf(records, view),
    wiring.networks.map(({ network, egress }) => ({ services: view.servicesOn(network), egress })),
  );
}

/** For a sandbox whose links are being made. Its plan will most likely differ from this in the ways out alone. */
export function planAhead(record: StoredRecord, view: ClusterView): Plan {
  const networks = new Set(record.delegates?.delegations.map(({ attachment }) => view.networkOf(attachment)));
  return plan(
    clientOf([record], view),
    [...networks].map((network) => ({
      services: view.servicesOn(network),
      egress: NO_EGRESS,
      isComing: true,
    })),
  );
}

function clientOf(records: readonly SandboxRecord[], view: ClusterView): Client {
  const namespace = records.find(({ pod }) => pod !== undefined)?.pod?.namespace;
  return { namespace, dmz: namespace !== undefined && view.isDmz(namespace) };
}
