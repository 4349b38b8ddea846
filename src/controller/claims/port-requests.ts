import { familyOf, formatAddress } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { SharePort } from '../../model/api/balancer';
import { Annotation } from '../../model/api/names';
import type { NetworkKey } from '../../model/api/pod-network';
import { quote, type Problem } from '../../model/problem';
import { attachmentOf, type CachedClaim, type CachedClass } from '../caches/custom-resources';
import { oldestFirst } from '../../model/oldest-first';
import type { ServiceInfo } from '../../diagnosis/objects/service';
import {
  claimShareRequest,
  externalIPShareRequest,
  nodePortShareRequest,
  type ShareRequest,
} from './share-requests';
import { classNotFound } from '../problems';
import type { AllocatorInput } from './allocator-input';
import { claimKeyOf } from '../../diagnosis/exposure';

/** A Service's request for ports of one share. */
export interface PortRequest {
  readonly service: ServiceInfo;
  readonly shareRequest: ShareRequest;
  readonly ports: readonly SharePort[];
}

export type PortRequestResult = PortRequest | { readonly service: ServiceInfo; readonly problem: Problem };

/** Those of the oldest Services first. */
export function readPortRequests(input: AllocatorInput): PortRequestResult[] {
  const classes = oldestFirst(input.classes.values());
  return oldestFirst(input.services).flatMap((service): PortRequestResult[] => {
    const { intent, namespace } = service;
    // The Service has an Event for each of these already.
    if (!intent.served || !input.networks.mayPublish(intent.attachment, namespace)) return [];
    const problem = input.isolationProblem(intent.attachment, namespace);
    if (problem) return [{ service, problem }];
    const network = input.networks.keyOf(intent.attachment);
    const oldest = classes.find((each) => input.networks.keyOf(attachmentOf(each)) === network);
    return [
      ...claimRequests(service, network, input),
      ...nodePortAndExternalIPRequests(service, network, oldest, input),
    ];
  });
}

function claimRequests(
  service: ServiceInfo,
  network: NetworkKey,
  input: AllocatorInput,
): PortRequestResult[] {
  const { balancer } = service.exposure ?? {};
  if (!balancer) return [];
  const claim = input.claims.get(claimKeyOf(service) ?? '');
  const problem = claim ? mismatch(claim, balancer.className, network, input) : undefined;
  if (problem) return [{ service, problem }];
  if (claim) return [{ service, shareRequest: claimShareRequest(claim), ports: portsOf(service, 'port') }];
  if (balancer.claim === undefined) {
    const ofClass = input.classes.get(balancer.className);
    const classProblem = ofClass
      ? wrongNetwork(ofClass.spec.network, network, input)
      : classNotFound(balancer.className);
    return classProblem ? [{ service, problem: classProblem }] : [];
  }
  const cause = `There is no LoadBalancerClaim ${quote(balancer.claim)} in namespace ${service.namespace}`;
  const cure = `Create it, or correct the annotation ${Annotation.Claim}; another namespace's claim can't be used`;
  return [{ service, problem: { reason: 'ClaimNotFound', cause, cure, mayBeTransient: true } }];
}

function mismatch(
  claim: CachedClaim,
  className: string,
  network: NetworkKey,
  input: AllocatorInput,
): Problem | undefined {
  // A bound claim stays on its balancer's network, whatever becomes of its class.
  const bound = input.balancers.find(({ name }) => name === claim.status.loadBalancerName);
  const attachment = bound?.status.network ?? input.classes.get(className)?.spec.network;
  if (claim.spec.className === className)
    return attachment === undefined ? undefined : wrongNetwork(attachment, network, input);
  return {
    reason: 'ClassMismatch',
    cause: `The Service is of class ${className}, but claim ${claim.name} is of class ${claim.spec.className}`,
    cure: "Name a claim of the Service's class, or make the Service again with the claim's",
  };
}

function wrongNetwork(attachment: string, network: NetworkKey, input: AllocatorInput): Problem | undefined {
  if (input.networks.keyOf(attachment as AttachmentName) === network) return undefined;
  return {
    reason: 'NetworkMismatch',
    cause: `The Service is on ${network}, but the load balancers of its class are on ${attachment}`,
    cure: "Use a class of the Service's network, or join the two attachments in a PodNetwork",
    mayBeTransient: true,
  };
}

function nodePortAndExternalIPRequests(
  service: ServiceInfo,
  network: NetworkKey,
  oldest: CachedClass | undefined,
  input: AllocatorInput,
): PortRequestResult[] {
  const { nodePort = false, externalIPs = [] } = service.exposure ?? {};
  const uid = input.namespaces.get(service.namespace)?.uid;
  if (uid === undefined || (!nodePort && externalIPs.length === 0)) return [];
  if (!oldest) {
    const cause = `${nodePort ? 'A NodePort' : 'An external IP'} is served by a load balancer, and ${network} has no LoadBalancerClass`;
    const cure = 'Have an administrator create one for the network';
    return [{ service, problem: { reason: 'NoLoadBalancerClass', cause, cure, mayBeTransient: true } }];
  }
  const shared = (nodePort ? service.families : []).map((family) => ({
    service,
    shareRequest: nodePortShareRequest(oldest, family),
    ports: portsOf(service, 'nodePort'),
  }));
  const external = externalIPs.map((address): PortRequestResult => {
    const shareRequest = externalIPShareRequest(oldest, { name: service.namespace, uid }, address);
    if (service.families.includes(familyOf(address)))
      return { service, shareRequest, ports: portsOf(service, 'port') };
    const cause = `The external IP ${formatAddress(address)} is of a family that the Service lacks`;
    return {
      service,
      problem: { reason: 'FamilyMismatch', cause, cure: 'Remove it, or change spec.ipFamilies' },
    };
  });
  return [...shared, ...external];
}

function portsOf({ namespace, name, uid, ports }: ServiceInfo, field: 'port' | 'nodePort'): SharePort[] {
  return ports.flatMap(({ protocol, port, [field]: vipPort }) =>
    vipPort
      ? {
          protocol: protocol as SharePort['protocol'],
          port: vipPort,
          service: { namespace, name, uid, port },
        }
      : [],
  );
}
