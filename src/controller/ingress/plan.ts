/** All that should exist for the Ingresses that share proxies. */
import {
  resolveBackend,
  secretsOf,
  unroutedEndpoint,
  unsupportedAnnotations,
  type BackendPort,
} from '../../diagnosis/ingress/backends';
import type { BackendService, IngressBackend, IngressInfo } from '../../diagnosis/ingress/objects';
import type { ProxyGroup } from '../../diagnosis/ingress/placement';
import { routeIngresses } from '../../diagnosis/ingress/routes';
import type { AttachmentInfo } from '../../diagnosis/objects/attachment';
import type { PodInfo } from '../../diagnosis/objects/pod';
import type { SliceInfo } from '../../diagnosis/objects/slice';
import { commandToOpen, mayAttach } from '../../model/npwg/attachment-access';
import type { Store } from '../../kube/store';
import type { Networks } from '../../model/api/pod-network';
import type { Family } from '../../model/net/address';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import type { Problem } from '../../model/problem';
import { attachmentNotFound } from '../problems';
import { draftBackendService, ignoredProtocol } from './backend-services';
import { backendOf, draftReadyRoute, draftRouteCopies, draftSecretCopy, draftUnavailable } from './copies';
import type { ProxyObject, ProxyScope } from './drafts';
import { draftProxies, type ProxyLink } from './proxy-manifests';

export interface IngressOptions {
  readonly image: string;
  readonly clusterDomain: string;
  readonly openshift?: boolean;
}

export interface ProxyInput extends IngressOptions {
  readonly scope: ProxyScope;
  readonly group: ProxyGroup;
  /** Of the group's LoadBalancerClass. */
  readonly attachment: AttachmentName;
  /** Oldest first. */
  readonly ingresses: readonly IngressInfo[];
  readonly networks: Networks;
  readonly serviceNamed: (name: string) => BackendService | undefined;
  readonly slicesOf: (service: string) => Iterable<SliceInfo>;
  readonly attachments: Store<AttachmentInfo>;
  /** Those whose attachments are open to all. Absent: no node isolates namespaces. */
  readonly globalNamespaces?: readonly string[];
  /** The group's proxies that have started. */
  readonly pods: readonly PodInfo[];
}

export interface ProxyPlan {
  /** In the order in which to write them: each after those that it names. */
  readonly objects: readonly ProxyObject[];
  readonly problems: ReadonlyMap<IngressInfo, readonly Problem[]>;
}

export function planProxies(input: ProxyInput): ProxyPlan {
  const { scope, group, ingresses, image, openshift } = input;
  const backends = new Backends(input);
  const shared = [unusable(input.attachment, input) ?? []].flat();
  const problems = new Map<IngressInfo, Problem[]>();
  const copies = routeIngresses(ingresses).flatMap(({ ingress, routes, problems: conflicts }) => {
    const found = [...shared, ...conflicts, ...unsupportedAnnotations(ingress)];
    problems.set(ingress, found);
    const rewritten = routes.map((route) => ({ ...route, backend: backends.rewrite(route.backend, found) }));
    return draftRouteCopies(scope, ingress, rewritten);
  });
  const hasTls = ingresses.some(({ spec }) => spec.tls?.length);
  const objects = [
    ...backends.objects.values(),
    ...[...new Set(ingresses.flatMap(secretsOf))].map((name) => draftSecretCopy(scope, name)),
    ...copies,
    ...draftReadyRoute(scope),
    ...draftProxies(scope, group, {
      image,
      openshift,
      hasTls,
      family: onlyFamilyOf(input),
      links: backends.links,
    }),
  ];
  return { objects, problems };
}

function onlyFamilyOf({ attachments, attachment }: ProxyInput): Family | undefined {
  const { ranges = [], unknownRanges = [] } = attachments.get(attachment)?.ipam ?? {};
  const [only, other] = new Set([...ranges.map(({ family }) => family), ...unknownRanges]);
  return other ? undefined : only;
}

/** Gathers the Services and links by which one group's proxies reach their backends. */
class Backends {
  readonly objects = new Map<string, ProxyObject>();
  /** By network, but for the claim's. */
  readonly #further = new Map<string, AttachmentName>();
  /** By network. */
  readonly #routed = new Map<string, boolean>();

  constructor(private readonly input: ProxyInput) {}

  get links(): [ProxyLink, ...ProxyLink[]] {
    const linkTo = (attachment: AttachmentName): ProxyLink => ({
      attachment,
      resourceName: this.input.attachments.get(attachment)?.resourceName,
    });
    return [linkTo(this.input.attachment), ...[...this.#further.values()].sort().map(linkTo)];
  }

  /** What the proxies are to be told instead. */
  rewrite(backend: IngressBackend, problems: Problem[]): IngressBackend {
    const { scope, clusterDomain, serviceNamed } = this.input;
    const resolved = resolveBackend(backend, serviceNamed);
    const found =
      'reason' in resolved ? resolved : (this.#attach(resolved) ?? this.#unrouted(resolved) ?? resolved);
    if ('reason' in found) {
      problems.push(found);
      const unavailable = draftUnavailable(scope);
      this.#add(unavailable.object);
      return unavailable.backend;
    }
    const { service, port } = found;
    problems.push(...unsupportedAnnotations(service));
    const isRouted = service.intent.served && this.#isRouted(service.intent.attachment);
    const standIn = draftBackendService(scope, found, { isRouted, clusterDomain });
    if (!standIn) problems.push(...ignoredProtocol(found));
    return backendOf(standIn ? this.#add(standIn) : service.name, port.port);
  }

  #add(object: ProxyObject): string {
    const { name } = object.draft.metadata;
    this.objects.set(name, { ...object, isBackend: true });
    return name;
  }

  /** Whether the network joins subnets, which shows in its attachments' routers. */
  #isRouted(attachment: AttachmentName): boolean {
    const { networks, attachments } = this.input;
    const network = networks.keyOf(attachment);
    if (networks.claimants(attachment).length === 0) return false;
    const routersOn = (): string[] =>
      attachments
        .entries()
        .flatMap(([name, { ipam }]) =>
          networks.keyOf(name as AttachmentName) === network ? ipam.gateways.toSorted().join() : [],
        );
    const isRouted = this.#routed.get(network) ?? new Set(routersOn()).size > 1;
    this.#routed.set(network, isRouted);
    return isRouted;
  }

  #unrouted({ service }: BackendPort): Problem | undefined {
    const { networks, attachments, slicesOf } = this.input;
    if (!service.intent.served) return undefined;
    const attachment = this.#further.get(networks.keyOf(service.intent.attachment)) ?? this.input.attachment;
    const destinations = attachments.get(attachment)?.ipam.destinations ?? [];
    return unroutedEndpoint(service, slicesOf(service.name), { attachment, destinations });
  }

  /** Gives the proxies a link to the Service's network, and says why they can't use it now. */
  #attach({ service: { intent } }: BackendPort): Problem | undefined {
    const { networks, attachment, pods } = this.input;
    if (!intent.served) return undefined;
    const network = networks.keyOf(intent.attachment);
    if (network === networks.keyOf(attachment)) return undefined;
    const problem = unusable(intent.attachment, this.input);
    if (problem) return problem;
    if (!this.#further.has(network)) this.#further.set(network, intent.attachment);
    // A proxy without that link would send the requests by the primary network.
    if (pods.every(({ links }) => links.some((link) => networks.keyOf(link.attachment) === network)))
      return undefined;
    return {
      reason: 'ProxiesNotReady',
      cause: `The proxies are being replaced by ones on the network ${intent.attachment}`,
      cure: 'Wait for that: meanwhile they answer 503 for its Services',
      mayBeTransient: true,
    };
  }
}

function unusable(
  attachment: AttachmentName,
  { scope, attachments, globalNamespaces }: ProxyInput,
): Problem | undefined {
  const found = attachments.get(attachment);
  if (!found) return attachmentNotFound(attachment);
  if (!globalNamespaces || mayAttach(scope, attachment, found, globalNamespaces))
    return found.invalid ?? found.unsupportedMode;
  return {
    reason: 'NetworkNotAllowed',
    cause: `The proxies need the attachment ${attachment}, which isn't open to the namespace ${scope.namespace}`,
    cure: `Have an administrator run "${commandToOpen(attachment, found, [scope.namespace])}"`,
    mayBeTransient: true,
  };
}
