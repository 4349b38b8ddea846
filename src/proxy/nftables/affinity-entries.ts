/** Reads and changes the clients that the affinity map remembers. Keys and backends are as the kernel has them, in hex. */
import type { Attributes } from '../../linux/netlink/reader';
import type { Netns } from '../../linux/netns';
import { append } from '../../model/groups';
import type { Family } from '../../model/net/address';
import { AFFINITY_MAP } from './affinity';
import { NFT_MSG, NFTA_DATA, NFTA_SET_ELEM, NFTA_SET_ELEM_LIST } from './netlink/constants';
import { writeElements } from './netlink/elements';
import { list } from './netlink/listing';
import { batch, TableWriter } from './netlink/messages';
import { tableFor } from './set-keys';

const PORT_PADDING = '0000';

export interface AffinityEntry {
  /** As `packEndpoint` spells it. */
  readonly backend: string;
  /** Until it expires. */
  readonly ms: number;
}

export interface AffinityChange {
  readonly key: string;
  /** How often the map holds the key. */
  readonly copies: number;
  /** Absent: the client is forgotten. */
  readonly replacement?: { readonly backend: string; readonly seconds: number };
}

/** For each key in the map, each of its copies. */
export function readAffinity(netns: Netns, family: Family): Map<string, AffinityEntry[]> {
  const entries = list(
    netns,
    tableFor('services', family),
    NFT_MSG.GETSETELEM,
    (message) =>
      (message.nested(NFTA_SET_ELEM_LIST.ELEMENTS)?.list() ?? []).map((element) => ({
        key: valueOf(element, NFTA_SET_ELEM.KEY),
        backend: valueOf(element, NFTA_SET_ELEM.DATA).slice(0, -PORT_PADDING.length),
        ms: element.be64(NFTA_SET_ELEM.EXPIRATION) ?? 0,
      })),
    AFFINITY_MAP,
  ).flat();
  const clients = new Map<string, AffinityEntry[]>();
  for (const { key, ...entry } of entries) append(clients, key, entry);
  return clients;
}

function valueOf(element: Attributes, type: number): string {
  return element.nested(type)?.hex(NFTA_DATA.VALUE) ?? '';
}

/** One transaction. Each replacement directly follows its deletion, as a packet between the two fails it all. */
export function changeAffinity(netns: Netns, family: Family, wanted: readonly AffinityChange[]): void {
  const changes = new TableWriter(tableFor('services', family));
  for (const { key, copies, replacement } of wanted) {
    writeElements(changes, 'delete', AFFINITY_MAP, (elements) => {
      for (let copy = 0; copy < copies; copy++) elements.element(key);
    });
    if (replacement)
      writeElements(changes, 'add', AFFINITY_MAP, (elements) =>
        elements.element(key, replacement.backend + PORT_PADDING, replacement.seconds),
      );
  }
  netns.netfilter.execute('change the remembered clients', batch([changes.writer.bytes]));
}
