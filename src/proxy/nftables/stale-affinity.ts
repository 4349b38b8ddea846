/** A rule can't tell whether a remembered backend still serves, so the map is corrected after each change. */
import type { Netns } from '../../linux/netns';
import { hasCode } from '../../model/errors';
import { append } from '../../model/groups';
import { type Address, ADDRESS_BYTES, type Family } from '../../model/net/address';
import type { NetworkPlan } from '../section';
import { type Port, splitEndpoints } from '../services/service';
import { portAt, vipAt } from '../services/vip-index';
import { AFFINITY_MAP } from './affinity';
import { readData } from './digest-text';
import { NFT_MSG, NFTA_SET_ELEM, NFTA_SET_ELEM_LIST } from './netlink/constants';
import { writeElements } from './netlink/elements';
import { list } from './netlink/listing';
import { batch, TableWriter } from './netlink/messages';
import { tableFor } from './set-keys';

const PASSES = 10;
const PORT_PADDING = '0000';

interface StaleClient {
  readonly key: string;
  /** How often the map holds the key. */
  readonly copies: number;
  /** Absent: its port has no backend or no affinity any more. */
  readonly replacement?: { readonly backend: string; readonly seconds: number };
}

/**
 * Gives each client whose backend has left another one, picked at random. Deleting its entry wouldn't do: a
 * packet that had just read the entry would write it again. Returns the number of transactions.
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
      netns.netfilter.execute("move departed backends' clients", batch([encodeMoves(family, stale)]));
      commits++;
    } catch (error) {
      // An entry expired or was listed twice, or a packet added a copy between its deletion and its replacement.
      if (pass === PASSES || !hasCode(error, 'ENOENT', 'EEXIST', 'EBUSY')) throw error;
    }
  }
  return commits;
}

/** Each replacement directly follows its deletion, as a packet between the two fails the whole transaction. */
function encodeMoves(family: Family, stale: readonly StaleClient[]): Buffer {
  const changes = new TableWriter(tableFor('services', family));
  for (const { key, copies, replacement } of stale) {
    writeElements(changes, 'delete', AFFINITY_MAP, (elements) => {
      for (let copy = 0; copy < copies; copy++) elements.element(key);
    });
    if (replacement)
      writeElements(changes, 'add', AFFINITY_MAP, (elements) =>
        elements.element(key, replacement.backend + PORT_PADDING, replacement.seconds),
      );
  }
  return changes.writer.bytes;
}

function staleEntries(netns: Netns, family: Family, plans: readonly NetworkPlan[]): StaleClient[] {
  const known = new Map<Port, { list: string[]; set: Set<string> }>();
  const judge = (key: string, remembered: readonly string[]): StaleClient[] => {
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
    const backend = serving[0] ?? all[Math.floor(Math.random() * all.length)] ?? '';
    return [{ key, copies, replacement: { backend, seconds: port.affinitySeconds } }];
  };
  return [...readClients(netns, family)].flatMap(([key, remembered]) => judge(key, remembered));
}

/** For each key in the map, the backend of each of its copies. */
function readClients(netns: Netns, family: Family): Map<string, string[]> {
  const entries = list(
    netns,
    tableFor('services', family),
    NFT_MSG.GETSETELEM,
    (message) =>
      (message.nested(NFTA_SET_ELEM_LIST.ELEMENTS)?.list() ?? []).map((element) => ({
        key: readData(element.nested(NFTA_SET_ELEM.KEY)),
        backend: readData(element.nested(NFTA_SET_ELEM.DATA)).slice(0, -PORT_PADDING.length),
      })),
    AFFINITY_MAP,
  ).flat();
  const clients = new Map<string, string[]>();
  for (const { key, backend } of entries) append(clients, key, backend);
  return clients;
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
