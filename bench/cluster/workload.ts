import { Annotation, Label, PROXY_NAME } from '../../src/model/api/names';
import { BACKEND_PORT, NETWORK, SERVICE_PORT } from '../../test/lab/manifests';
import type { Destination } from './meter';

export interface Scale {
  readonly services: number;
  /** Of each Service. */
  readonly endpoints: number;
  /** Clients on the node. */
  readonly pods: number;
  /** MultiNetworkPolicies. Each comes with four peers. */
  readonly policies: number;
}

/** Byway and its peers have a cluster each, so that neither has to read the other's objects. */
export type Side = 'byway' | 'kubernetes';

export const nodeName = (index: number): string => `n${index}`;
export const NODE_NAME = nodeName(1);
export const ATTACHMENT = `default/${NETWORK}`;
export const SERVICES = '/api/v1/namespaces/default/services';
export const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';
export const PODS = '/api/v1/namespaces/default/pods';
export const POD_ADDRESSES = '/apis/byway.dev/v1alpha1/podaddresses';

/** One link holds the nodes, the pods' secondary interfaces and all endpoints. */
export const Link = {
  subnet: '172.16.0.0/14',
  prefix: 14,
  backend: '172.16.0.1',
  node: (index: number): string => `172.16.0.${1 + index}`,
  firstPod: '172.16.1.1',
  lastPod: '172.16.255.254',
  endpoints: '172.18.0.0/15',
};
export const PRIMARY_SUBNET = '10.244.0.0/16';

export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

export function addressAt(first: number, second: number, offset: number): string {
  return [first, second + (offset >> 16), (offset >> 8) & 255, offset & 255].join('.');
}

export const serviceName = (index: number): string => `s${index}`;
const clusterIp = (index: number): string => addressAt(10, 96, 256 + index);

/** No two Services share an endpoint. `moved` gives the spare addresses, to which one Service is moved. */
export function endpointsOf(index: number, { endpoints }: Scale, moved = false): string[] {
  return range(endpoints).map((n) =>
    addressAt(172, moved ? 19 : 18, 1 + n + (moved ? 0 : index * endpoints)),
  );
}

export function throughService(netns: string, index: number, scale: Scale, moved = false): Destination {
  return { netns, address: clusterIp(index), port: SERVICE_PORT, backends: endpointsOf(index, scale, moved) };
}

export function directly(netns: string, address: string): Destination {
  return { netns, address, port: BACKEND_PORT, backends: [address] };
}

/** The two sides' Services differ only in Byway's label and annotation. */
export function serviceObject(side: Side, name: string, spec: object): object {
  const optIn = {
    labels: { [Label.ProxyName]: PROXY_NAME },
    annotations: { [Annotation.ServiceNetwork]: NETWORK },
  };
  const ports = [{ name: 'tcp', port: SERVICE_PORT, targetPort: BACKEND_PORT }];
  return { metadata: { name, ...(side === 'byway' && optIn) }, spec: { ports, ...spec } };
}

export function numberedService(side: Side, index: number): object {
  return serviceObject(side, serviceName(index), { clusterIP: clusterIp(index) });
}

export function sliceObject(index: number, scale: Scale, moved = false): object {
  const name = serviceName(index);
  return {
    metadata: { name, labels: { [Label.ServiceName]: name } },
    addressType: 'IPv4',
    ports: [{ name: 'tcp', port: BACKEND_PORT }],
    endpoints: endpointsOf(index, scale, moved).map((address) => ({
      addresses: [address],
      conditions: { ready: true, serving: true, terminating: false },
      nodeName: 'elsewhere',
    })),
  };
}

/** As Multus would write it. */
export function networkStatus(primary: string, secondary: string): Record<string, string> {
  const entries = [
    { name: 'cluster', interface: 'eth0', ips: [primary], default: true },
    { name: ATTACHMENT, interface: 'net1', ips: [secondary] },
  ];
  return { [Annotation.NetworkStatus]: JSON.stringify(entries) };
}
