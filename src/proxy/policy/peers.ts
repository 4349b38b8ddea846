import { append } from '../../model/groups';
import type { Address } from '../../model/net/address';
import type { NamedPort } from '../../model/net/protocol';
import type { PortName } from '../../model/policy/policy';
import { packEndpoint } from '../services/service';

/** An entry of a PeerSlice, with the network that its attachment is on. */
export interface NetworkPeers {
  readonly network: string;
  readonly selectors: readonly string[];
  readonly ports?: readonly NamedPort[];
  readonly addresses: readonly Address[];
}

export interface PeerQuery {
  readonly network: string;
  /** Its ID. */
  readonly selector: string;
  readonly port?: PortName;
}

/** Addresses of both families. For a query with a port, each as `packEndpoint` spells it with that pod's number. */
export type PeerGroup = ReadonlySet<string>;

/** The same for queries that differ only in their port. */
export function peerKeyOf({ network, selector }: PeerQuery): string {
  return `${network} ${selector}`;
}

/** The addresses that each selector stands for. A change costs its slice, and the groups that are asked for again. */
export class PeerIndex {
  readonly #slices = new Map<string, Map<string, NetworkPeers[]>>();
  readonly #slicesByKey = new Map<string, Set<string>>();
  readonly #groups = new Map<string, Map<string, PeerGroup>>();

  /** Gives the `peerKeyOf` each group that was asked for, and has now changed. */
  set(slice: string, entries: readonly NetworkPeers[]): string[] {
    const before = this.#slices.get(slice) ?? new Map<string, NetworkPeers[]>();
    const after = new Map<string, NetworkPeers[]>();
    for (const entry of entries)
      for (const selector of entry.selectors) append(after, peerKeyOf({ ...entry, selector }), entry);
    this.#slices.set(slice, after);
    return [...new Set([...before.keys(), ...after.keys()])].filter((key) => {
      const slices = this.#slicesByKey.get(key) ?? new Set<string>();
      if (after.has(key)) this.#slicesByKey.set(key, slices.add(slice));
      else if (slices.delete(slice) && slices.size === 0) this.#slicesByKey.delete(key);
      if (!this.#groups.has(key) || membersText(before.get(key)) === membersText(after.get(key)))
        return false;
      return this.#groups.delete(key);
    });
  }

  /** The same object until it changes. */
  get(query: PeerQuery): PeerGroup {
    const key = peerKeyOf(query);
    const groups = this.#groups.get(key) ?? new Map<string, PeerGroup>();
    this.#groups.set(key, groups);
    const variant = query.port ? `${query.port.protocol} ${query.port.name}` : '';
    const group = groups.get(variant) ?? this.#collect(key, query.port);
    groups.set(variant, group);
    return group;
  }

  #collect(key: string, wanted: PortName | undefined): PeerGroup {
    const group = new Set<string>();
    for (const slice of this.#slicesByKey.get(key) ?? []) {
      for (const { addresses, ports = [] } of this.#slices.get(slice)?.get(key) ?? []) {
        const named =
          wanted && ports.find(({ name, protocol }) => name === wanted.name && protocol === wanted.protocol);
        if (wanted && !named) continue;
        for (const address of addresses)
          group.add(named ? packEndpoint({ address, port: named.port }) : address);
      }
    }
    return group;
  }
}

function membersText(entries: readonly NetworkPeers[] = []): string {
  const members = entries.flatMap(({ addresses, ports }) => {
    const suffix = JSON.stringify(ports ?? []);
    return addresses.map((address) => address + suffix);
  });
  return members.sort().join();
}
