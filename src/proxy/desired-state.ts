import { type Family, parseAddresses } from '../model/net/address';
import { append } from '../model/groups';
import { type Forwarder, returnPaths } from './gateway/return-paths';
import {
  uplinkOf,
  type Interface,
  isSettling,
  liveUplinkOf,
  narrowTopology,
  type Topology,
} from './links/uplink';
import { Memo } from './memo';
import { type AttachedNetwork, type Client, type Uplink, plan, type Plan } from './services/plan';
import { withRetiredPaths } from './retired-slots';
import type { HeldSlot } from './slots';
import type { StoredRecord } from '../state/record-format';
import type { SandboxRecord } from '../model/sandbox-record';
import type { ClusterView } from '../state/snapshot';

const NO_UPLINK = {
  IPv4: { links: [], sources: [], nextHops: [] },
  IPv6: { links: [], sources: [], nextHops: [] },
};

/** A sandbox's networks in the order of attachment, each with the ways out to it. */
export interface Wiring {
  readonly networks: readonly {
    readonly network: string;
    readonly interfaces: readonly Interface[];
    readonly uplink: AttachedNetwork['uplink'];
  }[];
  /** The part that concerns those interfaces. */
  readonly topology: Topology;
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

export function wiringOf(interfaces: ReadonlyMap<string, readonly Interface[]>, whole: Topology): Wiring {
  const all = [...interfaces.values()].flat();
  const topology = narrowTopology(whole, all);
  return {
    networks: [...interfaces].map(([network, own]) => ({
      network,
      interfaces: own,
      uplink: { IPv4: liveUplinkOf(topology, own, 'IPv4'), IPv6: liveUplinkOf(topology, own, 'IPv6') },
    })),
    topology,
    settling: isSettling(topology, all),
  };
}

/** What a sandbox's plan depends on besides its records, its links and the cluster. */
export interface Circumstances {
  readonly held?: readonly HeldSlot[];
  readonly forwarders?: readonly Forwarder[];
  /** Whatever is as in this plan keeps its identity, so that it can follow by difference. */
  readonly previous?: Plan;
}

export function planSandbox(
  records: readonly SandboxRecord[],
  wiring: Wiring,
  view: ClusterView,
  { held = [], forwarders = [], previous }: Circumstances = {},
): Plan {
  const { paths } = plan(
    clientOf(records, view),
    wiring.networks.map(({ network, interfaces, uplink }) => ({
      services: view.servicesOn(network),
      interfaces: interfaces.map(({ name }) => name),
      uplink,
    })),
  );
  const wanted = [...paths, ...returnPaths(forwarders)];
  return withRetiredPaths(wanted, held, (names, family) => uplinkBy(wiring, names, family), previous);
}

const uplinks = new Memo<Wiring, Uplink>();

/** By these interfaces, whichever networks they are on now. */
function uplinkBy(wiring: Wiring, names: readonly string[], family: Family): Uplink {
  return uplinks.get(wiring, [family, ...names].join(' '), () => {
    const all = wiring.networks.flatMap(({ interfaces }) => interfaces);
    const own = names.flatMap((name) => all.find((each) => each.name === name) ?? []);
    return uplinkOf(wiring.topology, own, family);
  });
}

/** For a sandbox whose links are being made. Its plan will most likely differ from this in the ways out alone. */
export function planAhead(record: StoredRecord, view: ClusterView): Plan {
  const networks = new Map<string, string[]>();
  for (const { attachment, ifname } of record.delegates?.delegations ?? []) {
    const network = view.networkOf(attachment);
    append(networks, network, ifname);
  }
  const { paths } = plan(
    clientOf([record], view),
    [...networks].map(([network, interfaces]) => ({
      services: view.servicesOn(network),
      interfaces,
      uplink: NO_UPLINK,
      isComing: true,
    })),
  );
  return withRetiredPaths(paths, [], (_names, family) => NO_UPLINK[family]);
}

function clientOf(records: readonly SandboxRecord[], view: ClusterView): Client {
  const namespace = records.find(({ pod }) => pod !== undefined)?.pod?.namespace;
  return { namespace, dmz: namespace !== undefined && view.isDmz(namespace) };
}
