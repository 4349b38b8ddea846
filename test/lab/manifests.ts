import { Annotation, Label, PROXY_NAME } from '../../src/model/api/names';
import type { Json } from './api';
import { HELD_PORT, HELD_PORTS } from './held-connections';
import { TEST_IMAGE } from './image';
import { askArguments, type Question } from './traffic';

/** Every test pod answers on this port, by TCP and UDP. Its names are `main-tcp` and `main-udp`. */
export const BACKEND_PORT = 8080;
/** Test pods also listen here, for a readiness probe. */
export const HEALTH_PORT = 8081;
export const SERVICE_PORT = 80;
/** The attachment that pods and Services use unless they name another. */
export const NETWORK = 'data';
/** The attachment with host-local in `Tenant.networkWithBothIpams`. */
export const HOST_LOCAL = 'host-local';

export function attachment(name: string, config: object): Json {
  return {
    apiVersion: 'k8s.cni.cncf.io/v1',
    kind: 'NetworkAttachmentDefinition',
    metadata: { name },
    spec: { config: JSON.stringify({ cniVersion: '1.0.0', ...config }) },
  };
}

export interface PodOptions {
  /** The label `app`, which the Service of that name selects. */
  app?: string;
  node?: string;
  /** The networks annotation; null for none. */
  networks?: string | null;
  container?: object;
  spec?: object;
}

function podTemplate({ app, node, networks = NETWORK, container, spec }: PodOptions): Json {
  const probe = {
    name: 'probe',
    image: TEST_IMAGE,
    command: ['probe', 'serve', `${BACKEND_PORT}`, `${HEALTH_PORT}`],
    ports: ['TCP', 'UDP'].map((protocol) => ({
      name: `main-${protocol.toLowerCase()}`,
      containerPort: BACKEND_PORT,
      protocol,
    })),
  };
  return {
    metadata: { labels: { app }, annotations: networks === null ? {} : { [Annotation.Networks]: networks } },
    spec: {
      nodeName: node,
      automountServiceAccountToken: false,
      containers: [{ ...probe, ...container }],
      ...spec,
    },
  };
}

export function pod(name: string, options: PodOptions = {}): Json {
  const { metadata, spec } = podTemplate(options);
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, ...metadata }, spec };
}

/** The spec of a pod whose init container, `first`, asks once. If that fails, the pod never runs. */
export function askingFirst(question: Question): object {
  const first = { name: 'first', image: TEST_IMAGE, command: ['probe', ...askArguments(question, 1)] };
  return { restartPolicy: 'Never', initContainers: [first] };
}

export function deployment(name: string, replicas: number, options: PodOptions = {}): Json {
  const template = podTemplate({ app: name, ...options });
  const spec = { replicas, selector: { matchLabels: template.metadata.labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}

export function statefulSet(name: string, replicas: number, options: PodOptions = {}): Json {
  const { spec, ...rest } = deployment(name, replicas, options);
  return { ...rest, kind: 'StatefulSet', spec: { ...spec, podManagementPolicy: 'Parallel' } };
}

export interface ServiceOptions {
  network?: string;
  annotations?: Record<string, string>;
  spec?: object;
}

/** A Service on a secondary network, for the pods labelled `app: <name>`. */
export function service(name: string, { network = NETWORK, annotations, spec }: ServiceOptions = {}): Json {
  const ports = ['tcp', 'udp'].map((protocol) => ({
    name: protocol,
    protocol: protocol.toUpperCase(),
    port: SERVICE_PORT,
    targetPort: `main-${protocol}`,
  }));
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: {
      name,
      labels: { [Label.ProxyName]: PROXY_NAME },
      annotations: { [Annotation.ServiceNetwork]: network, ...annotations },
    },
    spec: { selector: { app: name }, ports, ...spec },
  };
}

/** The slice that a user would write for the `service` of this name. */
export function userSlice(name: string, addresses: readonly string[]): Json {
  return {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name, labels: { [Label.ServiceName]: name } },
    addressType: 'IPv4',
    ports: ['tcp', 'udp'].map((protocol) => ({
      name: protocol,
      protocol: protocol.toUpperCase(),
      port: BACKEND_PORT,
    })),
    endpoints: addresses.map((address) => ({ addresses: [address] })),
  };
}

/** For the pods labelled `app`, or without one for all. */
export function policy(name: string, { app, network = NETWORK, ...spec }: Json = {}): Json {
  return {
    apiVersion: 'k8s.cni.cncf.io/v1beta1',
    kind: 'MultiNetworkPolicy',
    metadata: { name, annotations: { [Annotation.PolicyFor]: network } },
    spec: { podSelector: { matchLabels: { app } }, ...spec },
  };
}

/** A dual-stack claim, and on it a Service with each policy that leads to the pods' `serveHeld`. */
export function heldServices(name: string, className: string, network: string, spec: object): Json[] {
  const claim = { className, ipFamilies: ['IPv4', 'IPv6'] };
  return [
    { apiVersion: 'byway.dev/v1alpha1', kind: 'LoadBalancerClaim', metadata: { name }, spec: claim },
    ...Object.entries(HELD_PORTS).map(([externalTrafficPolicy, port]) =>
      service(`${name}-${externalTrafficPolicy.toLowerCase()}`, {
        network,
        annotations: { [Annotation.Claim]: name },
        spec: {
          ...{ type: 'LoadBalancer', loadBalancerClass: `byway.dev/${className}`, externalTrafficPolicy },
          ipFamilyPolicy: 'RequireDualStack',
          ports: ['TCP', 'UDP'].map((protocol) => ({
            name: protocol.toLowerCase(),
            protocol,
            port,
            targetPort: HELD_PORT,
          })),
          ...spec,
        },
      }),
    ),
  ];
}
