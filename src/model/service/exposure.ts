import { parseAddresses, type Address } from '../net/address';
import { isNearPrefix } from '../api/metadata-keys';
import { quote, type Problem } from '../problem';
import { Annotation, CLASS_PREFIX } from '../api/names';
import type { ServiceFields } from './fields';

/** How a Service asks to be reached from outside the cluster. */
export interface ServiceExposure {
  readonly balancer?: {
    readonly className: string;
    /** As its owner wrote it. Absent: it gets a claim of its own. */
    readonly claim?: string;
    /** The address that that claim asks for. */
    readonly address?: Address;
  };
  readonly nodePort: boolean;
  readonly externalIPs: readonly Address[];
  readonly needsBothFamilies: boolean;
}

/** The LoadBalancerClass that it names, if it names one of Byway's. */
export function classNameOf({ spec }: ServiceFields): string | undefined {
  const name = spec?.loadBalancerClass;
  return name?.startsWith(CLASS_PREFIX) ? name.slice(CLASS_PREFIX.length) : undefined;
}

/** The class that `spec.loadBalancerClass` would name, were its prefix not missing or misspelled. */
export function likelyClassOf(service: ServiceFields): string | undefined {
  const text = service.spec?.loadBalancerClass;
  if (text === undefined || classNameOf(service) !== undefined) return undefined;
  const [name, prefix] = text.split('/').reverse();
  return prefix === undefined || isNearPrefix(prefix) ? name : undefined;
}

export function readExposure(service: ServiceFields): ServiceExposure | undefined {
  const { type, clusterIP, externalIPs, loadBalancerIP = '', ipFamilyPolicy } = service.spec ?? {};
  const className = classNameOf(service);
  const claim = service.metadata.annotations?.[Annotation.Claim]?.trim();
  const [address] = parseAddresses([loadBalancerIP.trim()]);
  const exposure = {
    balancer:
      className === undefined ? undefined : { className, claim: claim === '' ? undefined : claim, address },
    nodePort: type === 'NodePort',
    externalIPs: clusterIP === 'None' ? [] : [...new Set(parseAddresses(externalIPs))],
    needsBothFamilies: ipFamilyPolicy === 'RequireDualStack',
  };
  return exposure.balancer || exposure.nodePort || exposure.externalIPs.length > 0 ? exposure : undefined;
}

/** Fields that ask for an outside address in a way that can have no effect. */
export function exposureProblems(service: ServiceFields): Problem[] {
  const { type, clusterIP, externalIPs = [], loadBalancerClass } = service.spec ?? {};
  if (type === 'LoadBalancer' && loadBalancerClass === undefined) {
    const cause = 'The Service gets no address on its network, as it has no spec.loadBalancerClass';
    return [{ reason: 'MissingLoadBalancerClass', cause, cure: USE_CLASS }];
  }
  if (clusterIP === 'None' && externalIPs.length > 0)
    return ignored(
      'spec.externalIPs',
      'the Service is headless',
      'Remove it, or use a Service with a ClusterIP',
    );
  return claimProblems(service);
}

const USE_CLASS = `Make the Service again with type: LoadBalancer and loadBalancerClass: ${CLASS_PREFIX}<class>`;

function claimProblems(service: ServiceFields): Problem[] {
  const hasClaim = Boolean(service.metadata.annotations?.[Annotation.Claim]?.trim());
  if (classNameOf(service) === undefined)
    return hasClaim
      ? ignored(`The annotation ${Annotation.Claim}`, "the Service has no class of Byway's", USE_CLASS)
      : [];
  const address = service.spec?.loadBalancerIP?.trim();
  if (!address) return [];
  if (hasClaim)
    return ignored(
      'spec.loadBalancerIP',
      'the claim owns the address',
      "Ask for it in the claim's spec.addresses",
    );
  if (parseAddresses([address]).length > 0) return [];
  return ignored('spec.loadBalancerIP', `${quote(address)} is no address`, 'Write one such as 192.0.2.130');
}

function ignored(what: string, why: string, cure: string): Problem[] {
  return [{ reason: 'UnsupportedField', cause: `${what} has no effect, as ${why}`, cure }];
}
