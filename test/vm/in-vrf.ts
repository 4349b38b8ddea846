import type { Client } from '../lab/traffic';

/** The same client, with its sockets bound to a VRF. */
export function inVrf(client: Client, name: string): Client {
  return { probe: client.probe, enter: (argv) => client.enter(['ip', 'vrf', 'exec', name, ...argv]) };
}
