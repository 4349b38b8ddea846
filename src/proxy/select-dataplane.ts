import type { Netns } from '../linux/netns';
import { type Backend, BACKEND_NAMES, type BackendName } from './dataplane';

/** Loads only the one asked for: the plugin starts anew for every pod. */
export async function backendNamed(name: BackendName): Promise<Backend> {
  if (name === 'nftables') return (await import('./nftables/dataplane')).nftables;
  return (await import('./iptables/dataplane')).iptables(name === 'iptables-nft' ? 'nft' : 'legacy');
}

/** The first of these that works here. */
export async function firstUsableBackend(
  netns: Netns,
  names: readonly BackendName[] = BACKEND_NAMES,
): Promise<Backend> {
  for (const name of new Set(names)) {
    const backend = await backendNamed(name);
    if (await backend.isUsable(netns)) return backend;
  }
  throw new Error(`this node's kernel and programs support none of these back ends: ${names.join(', ')}`);
}
