import { familyOf, formatAddress } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { SharePort } from '../../model/api/balancer';
import { Annotation } from '../../model/api/names';
import type { NetworkKey } from '../../model/api/pod-network';
import { quote, type Problem } from '../../model/problem';
import { attachmentOf, type CachedClaim, type CachedClass, oldestFirst } from '../caches/custom-resources';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import { claimDemand, externalDemand, nodePortDemand, type Demand } from './share-requests';
import { classNotFound } from '../problems';
import type { World } from './allocator-input';
import { claimKeyOf } from '../../diagnosis/exposure';

/** A Service's call for ports of one share. */
export interface PortWish {
  readonly service: ServiceInfo;
  readonly demand: Demand;
  readonly ports: readonly SharePort[];
}

export type Wish = PortWish | { readonly service: ServiceInfo; readonly fault: Problem };

/** Those of the oldest Services first. */
export function readWishes(world: World): Wish[] {
  const classes = oldestFirst(world.classes.values());
  return oldestFirst(world.services).flatMap((service) => {
    const { intent, namespace } = service;
    // The Service has an Event for each of these already.
    if (!intent.served || !world.networks.mayPublish(intent.attachment, namespace)) return [];
    const network = world.networks.keyOf(intent.attachment);
    const oldest = classes.find((each) => world.networks.keyOf(attachmentOf(each)) === network);
    return [...claimWishes(service, network, world), ...publicWishes(service, network, oldest, world)];
  });
}

function claimWishes(service: ServiceInfo, network: NetworkKey, world: World): Wish[] {
  const { balancer } = service.exposure ?? {};
  if (!balancer) return [];
  const claim = world.claims.get(claimKeyOf(service) ?? '');
  const fault = claim ? mismatch(claim, balancer.className, network, world) : undefined;
  if (fault) return [{ service, fault }];
  if (claim) return [{ service, demand: claimDemand(claim), ports: portsOf(service, 'port') }];
  if (balancer.claim === undefined) {
    const ofClass = world.classes.get(balancer.className);
    const obstacle = ofClass
      ? wrongNetwork(ofClass.spec.network, network, world)
      : classNotFound(balancer.className);
    return obstacle ? [{ service, fault: obstacle }] : [];
  }
  const cause = `There is no LoadBalancerClaim ${quote(balancer.claim)} in namespace ${service.namespace}`;
  const cure = `Create it, or correct the annotation ${Annotation.Claim}; another namespace's claim can't be used`;
  return [{ service, fault: { reason: 'ClaimNotFound', cause, cure, mayBeTransient: true } }];
}

function mismatch(
  claim: CachedClaim,
  className: string,
  network: NetworkKey,
  world: World,
): Problem | undefined {
  // A bound claim stays on its balancer's network, whatever becomes of its class.
  const bound = world.balancers.find(({ name }) => name === claim.status.loadBalancerName);
  const attachment = bound?.status.network ?? world.classes.get(className)?.spec.network;
  if (claim.spec.className === className)
    return attachment === undefined ? undefined : wrongNetwork(attachment, network, world);
  return {
    reason: 'ClassMismatch',
    cause: `The Service is of class ${className}, but claim ${claim.name} is of class ${claim.spec.className}`,
    cure: "Name a claim of the Service's class, or make the Service again with the claim's",
  };
}

function wrongNetwork(attachment: string, network: NetworkKey, world: World): Problem | undefined {
  if (world.networks.keyOf(attachment as AttachmentName) === network) return undefined;
  return {
    reason: 'NetworkMismatch',
    cause: `The Service is on ${network}, but the load balancers of its class are on ${attachment}`,
    cure: "Use a class of the Service's network, or join the two attachments in a PodNetwork",
    mayBeTransient: true,
  };
}

function publicWishes(
  service: ServiceInfo,
  network: NetworkKey,
  oldest: CachedClass | undefined,
  world: World,
): Wish[] {
  const { nodePort = false, externalIPs = [] } = service.exposure ?? {};
  const uid = world.namespaces.get(service.namespace)?.uid;
  if (uid === undefined || (!nodePort && externalIPs.length === 0)) return [];
  if (!oldest) {
    const cause = `${nodePort ? 'A NodePort' : 'An external IP'} is served by a load balancer, and ${network} has no LoadBalancerClass`;
    const cure = 'Have an administrator create one for the network';
    return [{ service, fault: { reason: 'NoLoadBalancerClass', cause, cure, mayBeTransient: true } }];
  }
  const shared = (nodePort ? service.families : []).map((family) => ({
    service,
    demand: nodePortDemand(oldest, family),
    ports: portsOf(service, 'nodePort'),
  }));
  const external = externalIPs.map((address): Wish => {
    const demand = externalDemand(oldest, { name: service.namespace, uid }, address);
    if (service.families.includes(familyOf(address)))
      return { service, demand, ports: portsOf(service, 'port') };
    const cause = `The external IP ${formatAddress(address)} is of a family that the Service lacks`;
    return {
      service,
      fault: { reason: 'FamilyMismatch', cause, cure: 'Remove it, or change spec.ipFamilies' },
    };
  });
  return [...shared, ...external];
}

function portsOf({ namespace, name, uid, ports }: ServiceInfo, front: 'port' | 'nodePort'): SharePort[] {
  return ports.flatMap(({ protocol, port, [front]: frontPort }) =>
    frontPort
      ? {
          protocol: protocol as SharePort['protocol'],
          port: frontPort,
          service: { namespace, name, uid, port },
        }
      : [],
  );
}
