/** host-local, for tests that need another IPAM than Byway's. Each node has a store of its own. */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { familyOf, formatAddress, parseAddress } from '../../src/model/net/address';
import { addressAt, numberOf } from '../../src/model/net/address-range';
import type { Json } from './api';
import type { ClusterNode } from './node';

const STORE = '/var/lib/cni/networks';
const OTHER_NODE = 'another-node';

/** Gives each node its own part of a plugin config's ranges, by marking the rest as taken in its store. */
export function divideRanges(nodes: readonly ClusterNode[], { name, ipam }: Json): void {
  const addresses: string[] = ipam.ranges.flat().flatMap(addressesIn);
  for (const [index, node] of nodes.entries()) {
    const directory = node.path(join(STORE, name));
    mkdirSync(directory, { recursive: true });
    for (const address of addresses.filter((_, at) => at % nodes.length !== index))
      writeFileSync(join(directory, address), OTHER_NODE);
  }
}

/** The addresses that the nodes have given out under a config's name, sorted. */
export function leasesOf(nodes: readonly ClusterNode[], name: string): string[] {
  return nodes
    .map((node) => node.path(join(STORE, name)))
    .filter((directory) => existsSync(directory))
    .flatMap((directory) =>
      readdirSync(directory).filter(
        (file) => isIP(file) && readFileSync(join(directory, file), 'utf8') !== OTHER_NODE,
      ),
    )
    .sort();
}

function addressesIn({ rangeStart, rangeEnd }: Json): string[] {
  const [first, last] = [parseAddress(rangeStart)!, parseAddress(rangeEnd)!];
  return Array.from({ length: Number(numberOf(last) - numberOf(first)) + 1 }, (_, offset) =>
    formatAddress(addressAt(familyOf(first), numberOf(first) + BigInt(offset))),
  );
}
