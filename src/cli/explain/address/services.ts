/** The Services, balancers and pools that have an address. */
import { keyOf } from '../../../kube/objects';
import { parseAddresses, parsePrefixes, prefixContains } from '../../../model/net/address';
import type { AddressFinding } from './finding';
import type { AddressContext } from './gather';

export function serviceFindings(context: AddressContext): AddressFinding[] {
  const { address, services, facts } = context;
  const isAmong = (texts?: readonly string[]): boolean => parseAddresses(texts).includes(address);
  const pools = (facts.pools ?? []).filter(({ spec }) =>
    parsePrefixes(spec.cidrs).some((prefix) => prefixContains(prefix, address)),
  );
  const poolNames = pools.map(({ metadata }) => metadata.name);

  const shares = (facts.balancers ?? []).flatMap(({ metadata: { name }, status = {} }) =>
    (status.shares ?? [])
      .filter(({ addresses }) => isAmong(addresses))
      .map(({ type, claim, ports }): AddressFinding => ({
        kind: 'balancer',
        summary: `Held by the load balancer ${name}, as an address of type ${type}`,
        balancer: name,
        claim,
        services: [...new Set(ports.map(({ service }) => keyOf(service)))],
        pools: poolNames,
        attachments: status.network === undefined ? undefined : [status.network],
      })),
  );
  // A tenant may read claims, but not balancers.
  const claims = (shares.length > 0 ? [] : (facts.claims ?? []))
    .filter(({ status }) => isAmong(status?.addresses))
    .map(({ metadata, status }): AddressFinding => ({
      kind: 'balancer',
      summary: `Held by the LoadBalancerClaim ${keyOf(metadata)}`,
      balancer: status?.loadBalancerName,
      claim: keyOf(metadata),
      pools: poolNames,
    }));
  const clusterIPs = services
    .filter(({ spec }) => isAmong(spec?.clusterIPs))
    .map(({ metadata }): AddressFinding => ({
      kind: 'cluster-ip',
      summary: `The ClusterIP of the Service ${keyOf(metadata)}`,
      services: [keyOf(metadata)],
    }));
  const unused = (shares.length + claims.length > 0 ? [] : pools).map(
    ({ metadata: { name }, spec }): AddressFinding => ({
      kind: 'pool',
      summary: `In the pool ${name}${facts.balancers ? ', and given to no Service or claim' : ''}`,
      pools: [name],
      attachments: [spec.network],
    }),
  );
  return [...shares, ...claims, ...clusterIPs, ...unused];
}
