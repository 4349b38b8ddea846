import type { Netns } from '../linux/netns';
import { type Dataplane, DATAPLANE_NAMES, type DataplaneName } from './dataplane';

/** Loads only the one asked for: the plugin starts anew for every pod. */
export async function dataplaneNamed(name: DataplaneName): Promise<Dataplane> {
  if (name === 'nftables') return (await import('./nftables/dataplane')).nftables;
  return (await import('./iptables/dataplane')).iptables(name === 'iptables-nft' ? 'nft' : 'legacy');
}

/** The first of these that works here. */
export async function firstUsableDataplane(
  netns: Netns,
  names: readonly DataplaneName[] = DATAPLANE_NAMES,
): Promise<Dataplane> {
  for (const name of new Set(names)) {
    const dataplane = await dataplaneNamed(name);
    if (await dataplane.isUsable(netns)) return dataplane;
  }
  throw new Error(`this node's kernel and programs support none of these data planes: ${names.join(', ')}`);
}
