import type { Netns } from '../linux/netns';
import { type Dataplane, DATAPLANE_NAMES, type DataplaneName } from './dataplane';

/** Loads only the one asked for: the plugin starts anew for every pod. */
export async function dataplaneNamed(name: DataplaneName): Promise<Dataplane> {
  if (name === 'nftables') return (await import('./nftables/dataplane')).nftables;
  return (await import('./iptables/dataplane')).iptables(name === 'iptables-nft' ? 'nft' : 'legacy');
}

/** The first of these that works here. */
export function firstUsableDataplane(
  netns: Netns,
  names: readonly DataplaneName[] = DATAPLANE_NAMES,
): Promise<Dataplane> {
  return firstDataplane(names, (dataplane) => whyMissing(dataplane, netns));
}

/** The first of these against which `test` gives no reason. */
export async function firstDataplane(
  names: readonly DataplaneName[],
  test: (dataplane: Dataplane) => Promise<string | undefined>,
): Promise<Dataplane> {
  const reasons: string[] = [];
  for (const name of new Set(names)) {
    const dataplane = await dataplaneNamed(name);
    const reason = await test(dataplane);
    if (reason === undefined) return dataplane;
    reasons.push(`${name} (${reason})`);
  }
  throw new Error(`this node's kernel and programs support none of these data planes: ${reasons.join(', ')}`);
}

export async function whyMissing(dataplane: Dataplane, netns: Netns): Promise<string | undefined> {
  return (await dataplane.isUsable(netns)) ? undefined : 'the kernel or the programs for it are missing';
}
