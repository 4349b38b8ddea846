import type { SharePort } from '../../model/api/balancer';
import type { Address } from '../../model/net/address';
import type { ListedGateway } from '../../state/snapshot-format';
import type { Balancer } from './balancer';
import type { ServedService } from './gateway-config';
import { byService } from './outside-addresses';

/** A balancer's members, each with the namespaces whose pods may need a return path through it. Pure. */
export function listReturnGateways(
  { network, shares, members, nextHops, isActiveActive }: Balancer,
  lookUp: (service: SharePort['service']) => ServedService | undefined,
): ListedGateway[] {
  const always = new Set<string>();
  const sourcesIn = new Map<string, Set<Address>>();
  for (const { addresses, ports } of shares) {
    for (const { service } of byService(ports)) {
      const [served, { namespace }] = [lookUp(service), service];
      if (!served?.canReturn) continue;
      if (served.keepsClient || isActiveActive) always.add(namespace);
      else sourcesIn.set(namespace, new Set([...(sourcesIn.get(namespace) ?? []), ...addresses]));
    }
  }
  const needs = [
    ...(always.size > 0 ? [{ namespaces: [...always].sort() }] : []),
    ...[...sourcesIn].flatMap(([name, all]) =>
      always.has(name) ? [] : { namespaces: [name], sources: [...all] },
    ),
  ];
  return members.flatMap(({ mac, addresses, index = -1, publicKey }) => {
    // One that has no key yet may be of a release that holds no next hops.
    const hops = publicKey === undefined ? undefined : nextHops[index];
    return mac
      ? needs.map((need) => ({
          attachment: network,
          mac,
          addresses,
          ...(hops && { nextHops: hops }),
          ...need,
        }))
      : [];
  });
}
