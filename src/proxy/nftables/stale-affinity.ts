/** A rule can't tell whether a remembered backend still serves, so the map is corrected after each change. */
import type { Netns } from '../../linux/netns';
import { type Address, ADDRESS_BYTES, type Family } from '../../model/address';
import { hasCode } from '../../model/errors';
import { frontAt, portAt } from '../front-index';
import type { Path } from '../plan';
import { type Port, splitEndpoints } from '../service';
import { AFFINITY_MAP } from './affinity';
import { NFT_MSG, NFTA_SET_ELEM, NFTA_SET_ELEM_LIST } from './constants';
import { writeElements } from './elements';
import { readData } from './facts';
import { list } from './listing';
import { batch, Changes } from './messages';

const ATTEMPTS = 3;
const PORT_PADDING = '0000';

interface Entry {
  readonly key: string;
  /** Absent: its port has no backend or no affinity any more. */
  readonly replacement?: { readonly backend: string; readonly seconds: number };
}

/**
 * Gives each client whose backend has left another one, picked at random. Deleting its entry wouldn't do: a
 * packet that had just read the entry would write it again. Returns the number of transactions.
 */
export function moveStaleClients(netns: Netns, family: Family, paths: readonly Path[]): number {
  for (let attempt = 1; ; attempt++) {
    const stale = staleEntries(netns, family, paths);
    if (stale.length === 0) return 0;
    const changes = new Changes(family);
    writeElements(changes, 'delete', AFFINITY_MAP, (elements) =>
      stale.forEach(({ key }) => elements.element(key)),
    );
    writeElements(changes, 'add', AFFINITY_MAP, (elements) => {
      for (const { key, replacement } of stale)
        if (replacement) elements.element(key, replacement.backend + PORT_PADDING, replacement.seconds);
    });
    try {
      netns.netfilter.execute("move departed backends' clients", batch([changes.writer.bytes]));
      return 1;
    } catch (error) {
      // One expired after it was listed.
      if (attempt === ATTEMPTS || !hasCode(error, 'ENOENT')) throw error;
    }
  }
}

function staleEntries(netns: Netns, family: Family, paths: readonly Path[]): Entry[] {
  const known = new Map<Port, { list: string[]; set: Set<string> }>();
  const judge = (key: string, backend: string): Entry[] => {
    const port = portOf(key, family, paths);
    if (!port?.affinitySeconds || port.backends === '') return [{ key }];
    let backends = known.get(port);
    if (backends === undefined) {
      const all = splitEndpoints(port.backends, family);
      known.set(port, (backends = { list: all, set: new Set(all) }));
    }
    if (backends.set.has(backend)) return [];
    const other = backends.list[Math.floor(Math.random() * backends.list.length)] ?? '';
    return [{ key, replacement: { backend: other, seconds: port.affinitySeconds } }];
  };
  const entries = list(
    netns,
    family,
    NFT_MSG.GETSETELEM,
    (message) =>
      (message.nested(NFTA_SET_ELEM_LIST.ELEMENTS)?.list() ?? []).flatMap((element) =>
        judge(
          readData(element.nested(NFTA_SET_ELEM.KEY)),
          readData(element.nested(NFTA_SET_ELEM.DATA)).slice(0, -PORT_PADDING.length),
        ),
      ),
    { set: AFFINITY_MAP },
  ).flat();
  // A map that grows while it is listed can show an entry twice.
  return [...new Map(entries.map((entry) => [entry.key, entry])).values()];
}

/** The key is the client's address, followed by what `portKey` gives. */
function portOf(key: string, family: Family, paths: readonly Path[]): Port | undefined {
  const digits = ADDRESS_BYTES[family] * 2;
  const address = key.slice(digits, 2 * digits) as Address;
  const protocol = parseInt(key.slice(2 * digits, 2 * digits + 2), 16);
  const port = parseInt(key.slice(-8, -4), 16);
  const front = paths.map(({ fronts }) => frontAt(fronts, address)).find(Boolean);
  return front && portAt(front, protocol, port);
}
