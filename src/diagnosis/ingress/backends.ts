/** What an Ingress's backend names, and what Traefik can't do of what it asks. */
import { formatAddress, type Prefix, prefixContains } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { quote, type Problem } from '../../model/problem';
import type { ServicePortInfo } from '../objects/service';
import type { SliceInfo } from '../objects/slice';
import { TRAEFIK_PREFIX, type BackendService, type IngressBackend, type IngressInfo } from './objects';

export interface BackendPort {
  readonly service: BackendService;
  readonly port: ServicePortInfo;
}

/** Each names an object of Traefik's own CRDs, which the proxies don't read. */
const NEEDS_CRDS = [
  'router.middlewares',
  'router.tls.options',
  'service.serverstransport',
  'service.middlewares',
];

export function resolveBackend(
  { service: reference }: IngressBackend,
  serviceNamed: (name: string) => BackendService | undefined,
): BackendPort | Problem {
  if (!reference) {
    const cause = 'A backend names a resource, and only a Service can be one';
    return { reason: 'UnsupportedField', cause, cure: 'Use backend.service' };
  }
  const service = serviceNamed(reference.name);
  if (!service) {
    const cause = `The namespace has no Service ${reference.name}`;
    return {
      reason: 'ServiceNotFound',
      cause,
      cure: 'Create it, or correct the backend',
      mayBeTransient: true,
    };
  }
  const wanted = reference.port?.name ?? reference.port?.number;
  const offered = service.ports.filter(({ protocol }) => protocol === 'TCP');
  const port = offered.find((each) => each.name === wanted || each.port === wanted);
  if (port) return { service, port };
  const choices = offered.map((each) => (each.name ? `${each.port} (${each.name})` : each.port)).join(', ');
  return {
    reason: 'ServicePortNotFound',
    cause: `The Service ${service.name} has no TCP port ${quote(wanted)}`,
    cure: choices ? `Name one of its ports: ${choices}` : 'Add the port to the Service',
    mayBeTransient: true,
  };
}

/**
 * The proxies connect straight to the endpoints of a headless Service without a selector. Where the attachment has no route
 * to one, its requests would go by the primary network.
 */
export function unroutedEndpoint(
  { name, spec, intent }: BackendService,
  slices: Iterable<SliceInfo>,
  { attachment, destinations }: { attachment: AttachmentName; destinations: readonly Prefix[] },
): Problem | undefined {
  if (!intent.served || intent.backends.from !== 'slices' || spec.clusterIP !== 'None') return undefined;
  const unrouted = [...slices]
    .flatMap(({ written }) => written?.backends ?? [])
    .find(({ address }) => !destinations.some((each) => prefixContains(each, address)));
  return (
    unrouted && {
      reason: 'BackendNotRouted',
      cause: `The Service ${name} is headless, and the config of ${attachment} shows no route to its endpoint ${formatAddress(unrouted.address)}`,
      cure: 'Make the Service again without "clusterIP: None", or have a route added to that attachment',
      dedupKey: name,
    }
  );
}

export function unsupportedAnnotations({
  name,
  traefikAnnotations,
}: IngressInfo | BackendService): Problem[] {
  return NEEDS_CRDS.map((key) => TRAEFIK_PREFIX + key)
    .filter((key) => traefikAnnotations[key]?.includes('@kubernetescrd'))
    .map((key) => ({
      reason: 'UnsupportedField',
      cause: `The annotation ${key} of ${name} names an object that the proxies don't read, so they refuse its requests`,
      cure: 'Remove it, or run a Traefik of your own behind a claim',
    }));
}

export function secretsOf({ spec }: IngressInfo): string[] {
  return [...new Set(spec.tls?.flatMap(({ secretName }) => (secretName ? [secretName] : [])))];
}

export function secretNotFound(name: string): Problem {
  return {
    reason: 'SecretNotFound',
    cause: `The namespace has no Secret ${quote(name)}, so its hosts get a self-signed certificate`,
    cure: 'Create it with "kubectl create secret tls", or correct spec.tls',
    mayBeTransient: true,
  };
}
