/**
 * Estimates the kernel's memory for a pod's rules and routes. The kernel tells nobody per namespace, and charges the
 * cgroup of whoever wrote them: a plugin's caller, or an agent that has since been replaced. Pure.
 */
import type { Family } from '../../model/net/address';
import type { DataplaneName } from '../../proxy/dataplane';
import { Memo } from '../../proxy/memo';
import { sharingOf } from '../../proxy/nftables/pick-chains';
import { plansOf, type Section } from '../../proxy/section';
import { countEndpoints, type Port, type ServiceAddress } from '../../proxy/services/service';

interface UnitBytes {
  readonly plan: number;
  /** With its route. */
  readonly vip: number;
  readonly port: number;
  readonly backend: number;
}

/** Fitted to a cgroup's kernel memory on amd64. test/kernel/agent/rules-memory.test.ts compares the two. */
const BYTES: Readonly<Record<DataplaneName, Readonly<Record<Family, UnitBytes>>>> = {
  nftables: {
    IPv4: { plan: 80_000, vip: 310, port: 87, backend: 123 },
    IPv6: { plan: 80_000, vip: 460, port: 119, backend: 155 },
  },
  'iptables-nft': {
    IPv4: { plan: 35_000, vip: 410, port: 985, backend: 735 },
    IPv6: { plan: 35_000, vip: 650, port: 1050, backend: 735 },
  },
  'iptables-legacy': {
    IPv4: { plan: 35_000, vip: 500, port: 650, backend: 330 },
    IPv6: { plan: 35_000, vip: 1000, port: 800, backend: 340 },
  },
};

/** In backends. Ports that share their addresses hold them once in nftables, and each has an entry for its target. */
const SHARED_ENTRY = 0.7;
/** In backends. With affinity, iptables has two longer rules for each. */
const REMEMBERED_BACKEND = 3;

/** The tables of a pod that one policy selects, and each peer with its room to double. */
const POLICY_BYTES = { plan: 25_000, peer: 90 };

/** Pods that see the same Services share one list, so a scrape counts it once. */
const estimates = new Memo<readonly ServiceAddress[], number>();

export function estimateRulesBytes(dataplane: DataplaneName, sections: readonly Section[]): number {
  const peers = sections.find(({ policy }) => policy)?.policy?.peers;
  const ofPolicy = peers?.reduce((sum, { size }) => sum + size * POLICY_BYTES.peer, POLICY_BYTES.plan) ?? 0;
  return plansOf(sections).reduce((sum, { family, vips }) => {
    const unit = BYTES[dataplane][family];
    const bytesOf = (vip: ServiceAddress): number =>
      unit.vip + vip.ports.length * unit.port + backendEntries(dataplane, family, vip) * unit.backend;
    const ofVips = estimates.get(vips, `${dataplane} ${family}`, () =>
      vips.reduce((bytes, vip) => bytes + bytesOf(vip), 0),
    );
    return sum + unit.plan + Math.round(ofVips);
  }, ofPolicy);
}

function backendEntries(dataplane: DataplaneName, family: Family, vip: ServiceAddress): number {
  const sharing = dataplane === 'nftables' ? sharingOf(vip).ports : new Set<Port>();
  const [first] = sharing;
  let entries = first ? SHARED_ENTRY * (countEndpoints(first.backends, family) + sharing.size) : 0;
  for (const port of vip.ports) {
    if (sharing.has(port)) continue;
    const weight = dataplane !== 'nftables' && port.affinitySeconds ? REMEMBERED_BACKEND : 1;
    entries += weight * countEndpoints(port.backends, family);
  }
  return entries;
}
