/** Load balancers: a pool and a class, claims that come and go, and what must hold of them. */
import { parseAddress, parsePrefix, prefixContains } from '../../src/model/net/address';
import { Annotation, Label, MANAGER } from '../../src/model/api/names';
import type { Json } from '../lab/api';
import { NETWORK } from '../lab/manifests';
import type { Tenant } from '../lab/tenant';
import type { Kind } from './churn';
import { assertSame } from './leaks';
import { list, type Stage } from './stage';

const API = '/apis/byway.dev/v1alpha1';
export const CLASS = 'soak';
const BGP_CLASS = 'soak-bgp';
export const CLASSES = [CLASS, BGP_CLASS];
export const ASN = { router: 64500, gateways: 64501 };
/** The host number of the BGP class's router. */
export const ROUTER = 211;
export const BALANCED = { type: 'LoadBalancer', loadBalancerClass: `byway.dev/${CLASS}` };

function resource(kind: string, name: string, spec: object): Json {
  return { apiVersion: 'byway.dev/v1alpha1', kind, metadata: { name }, spec };
}

/** Small enough that each address has many owners in turn. */
function poolOf(tenant: Tenant): string[] {
  return [`${tenant.address(224)}/27`, `${tenant.address(1000, 6)}/123`];
}

export function isInPool(tenant: Tenant, address: string): boolean {
  return poolOf(tenant).some((cidr) => prefixContains(parsePrefix(cidr)!, parseAddress(address)!));
}

export function poolAndClasses(tenant: Tenant): Json[] {
  const bgp = {
    myASN: ASN.gateways,
    peers: [{ peerAddress: tenant.address(ROUTER), peerASN: ASN.router }],
    // The router shares its processors with two nodes and a control plane.
    bfd: { intervalMs: 500 },
  };
  const network = `${tenant.namespace}/${NETWORK}`;
  return [
    resource('AddressPool', CLASS, { network, cidrs: poolOf(tenant) }),
    resource('LoadBalancerClass', CLASS, { network, bandwidth: '10G', maxLoadBalancers: 1 }),
    resource('LoadBalancerClass', BGP_CLASS, {
      network,
      maxLoadBalancers: 1,
      bgp,
      gateway: { router: `${tenant.address(ROUTER)},${tenant.address(ROUTER, 6)}` },
    }),
  ];
}

export function claims({ tenant }: Stage): Kind {
  return {
    name: 'claim',
    path: `${API}/namespaces/${tenant.namespace}/loadbalancerclaims`,
    slots: 6,
    pauseMs: 500,
    make: (name, random) =>
      resource('LoadBalancerClaim', name, {
        className: random.pick(CLASSES),
        bandwidth: random.pick(['10M', '100M']),
        ipFamilies: random.pick([['IPv4'], ['IPv6'], ['IPv4', 'IPv6']]),
      }),
    disturb: () => ({ remove: {} }),
  };
}

/** Each claim has addresses of its own, and they alone are locked and shared out. */
export async function checkClaims(stage: Stage, services: Json[]): Promise<void> {
  const [all, balancers, locks] = await Promise.all([
    list(stage, `${API}/loadbalancerclaims`),
    list(stage, `${API}/loadbalancers`),
    list(stage, `/apis/networking.k8s.io/v1/ipaddresses?labelSelector=${Label.AddressManagedBy}=${MANAGER}`),
  ]);
  const names = (objects: Json[]): string[] => objects.map(({ metadata }) => metadata.name);
  const unsettled = all.filter(
    ({ metadata, status }) => metadata.deletionTimestamp || status?.phase !== 'Bound',
  );
  assertSame('the claims still binding or ending', names(unsettled), []);
  const owners = new Set(services.map(({ metadata }) => metadata.uid));
  const orphans = all.filter(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }: Json) => !owners.has(uid)),
  );
  assertSame('the claims of Services that are gone', names(orphans), []);
  assertSame(
    'the Services still ending',
    names(services.filter(({ metadata }) => metadata.deletionTimestamp)),
    [],
  );

  const balanced = services.filter(
    ({ spec, metadata }) =>
      spec.type === BALANCED.type && metadata.annotations[Annotation.ServiceNetwork] === NETWORK,
  );
  const unpublished = balanced.filter(
    ({ spec, status }) => status.loadBalancer.ingress?.length !== spec.clusterIPs.length,
  );
  assertSame('the Services that lack an outside address', names(unpublished), []);

  const claimed = all.flatMap(({ status }) => status.addresses);
  const shares = balancers.flatMap(({ status }) => status?.shares ?? []);
  assertSame('the IPAddresses', names(locks), claimed);
  assertSame(
    "the balancers' addresses",
    shares.flatMap(({ addresses }) => addresses),
    claimed,
  );
}
