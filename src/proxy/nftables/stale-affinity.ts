/** A rule can't tell whether a remembered backend still serves, so the map is corrected after each change. */
import type { Netns } from '../../linux/netns';
import { hasCode } from '../../model/errors';
import { type Address, ADDRESS_BYTES, type Family } from '../../model/net/address';
import { digestOf } from '../digest';
import type { NetworkPlan } from '../section';
import { type Port, splitEndpoints } from '../services/service';
import { portAt, vipAt } from '../services/vip-index';
import { type AffinityChange, changeAffinity, readAffinity } from './affinity-entries';

const PASSES = 10;

/**
 * Gives each client whose backend has left another one, the same on each of a balancer's gateways. Deleting its
 * entry wouldn't do: a packet that had just read the entry would write it again. Returns the number of transactions.
 *
 * While a transaction is open, the kernel lets a packet read the entries that it touches but hides them from
 * that packet's write, which then adds a copy with the old backend. So the map is read again until it is right.
 */
export function moveStaleClients(netns: Netns, family: Family, plans: readonly NetworkPlan[]): number {
  let commits = 0;
  for (let pass = 1; pass <= PASSES; pass++) {
    const stale = staleEntries(netns, family, plans);
    if (stale.length === 0) break;
    try {
      changeAffinity(netns, family, stale);
      commits++;
    } catch (error) {
      // An entry expired or was listed twice, or a packet added a copy between its deletion and its replacement.
      if (pass === PASSES || !hasCode(error, 'ENOENT', 'EEXIST', 'EBUSY')) throw error;
    }
  }
  return commits;
}

function staleEntries(netns: Netns, family: Family, plans: readonly NetworkPlan[]): AffinityChange[] {
  const known = new Map<Port, { list: string[]; set: Set<string> }>();
  const judge = (key: string, remembered: readonly string[]): AffinityChange[] => {
    const copies = remembered.length;
    const port = portOf(key, family, plans);
    if (!port?.affinitySeconds || port.backends === '') return [{ key, copies }];
    let backends = known.get(port);
    if (backends === undefined) {
      const all = splitEndpoints(port.backends, family);
      known.set(port, (backends = { list: all, set: new Set(all) }));
    }
    const { list: all, set } = backends;
    const serving = remembered.filter((backend) => set.has(backend));
    if (serving.length === copies) return [];
    const backend = serving[0] ?? all[digestOf(key) % all.length] ?? '';
    return [{ key, copies, replacement: { backend, seconds: port.affinitySeconds } }];
  };
  return [...readAffinity(netns, family)].flatMap(([key, copies]) =>
    judge(
      key,
      copies.map(({ backend }) => backend),
    ),
  );
}

/** The key is the client's address, followed by what `portKey` gives. */
function portOf(key: string, family: Family, plans: readonly NetworkPlan[]): Port | undefined {
  const digits = ADDRESS_BYTES[family] * 2;
  const address = key.slice(digits, 2 * digits) as Address;
  const protocol = parseInt(key.slice(2 * digits, 2 * digits + 2), 16);
  const port = parseInt(key.slice(-8, -4), 16);
  const vip = plans.map(({ vips }) => vipAt(vips, address)).find(Boolean);
  return vip && portAt(vip, protocol, port);
}
