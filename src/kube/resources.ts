import type * as Objects from './objects';

export interface Resource<T extends Objects.KubeObject = Objects.KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  /** Never set: it carries the type of the resource's objects. */
  readonly object?: T;
}

function resource<T extends Objects.KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
): Resource<T> {
  return { apiVersion, kind, plural };
}

export const Resources = {
  attachments: resource<Objects.NetworkAttachmentDefinition>(
    'k8s.cni.cncf.io/v1',
    'NetworkAttachmentDefinition',
    'network-attachment-definitions',
  ),
  balancers: resource<Objects.LoadBalancer>('byway.dev/v1alpha1', 'LoadBalancer', 'loadbalancers'),
  budgets: resource<Objects.PodDisruptionBudget>('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets'),
  claims: resource<Objects.LoadBalancerClaim>(
    'byway.dev/v1alpha1',
    'LoadBalancerClaim',
    'loadbalancerclaims',
  ),
  classes: resource<Objects.LoadBalancerClass>(
    'byway.dev/v1alpha1',
    'LoadBalancerClass',
    'loadbalancerclasses',
  ),
  clusterRoles: resource<Objects.ClusterRole>('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles'),
  configMaps: resource<Objects.ConfigMap>('v1', 'ConfigMap', 'configmaps'),
  daemonSets: resource<Objects.DaemonSet>('apps/v1', 'DaemonSet', 'daemonsets'),
  definitions: resource<Objects.CustomResourceDefinition>(
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    'customresourcedefinitions',
  ),
  deployments: resource<Objects.Deployment>('apps/v1', 'Deployment', 'deployments'),
  events: resource<Objects.Event>('v1', 'Event', 'events'),
  ingressClasses: resource<Objects.IngressClass>('networking.k8s.io/v1', 'IngressClass', 'ingressclasses'),
  ingresses: resource<Objects.Ingress>('networking.k8s.io/v1', 'Ingress', 'ingresses'),
  instances: resource<Objects.VirtualMachineInstance>(
    'kubevirt.io/v1',
    'VirtualMachineInstance',
    'virtualmachineinstances',
  ),
  ipAddresses: resource<Objects.IPAddress>('networking.k8s.io/v1', 'IPAddress', 'ipaddresses'),
  ipamClaims: resource<Objects.IpamClaim>('k8s.cni.cncf.io/v1alpha1', 'IPAMClaim', 'ipamclaims'),
  leases: resource<Objects.Lease>('coordination.k8s.io/v1', 'Lease', 'leases'),
  namespaces: resource<Objects.Namespace>('v1', 'Namespace', 'namespaces'),
  nodes: resource<Objects.Node>('v1', 'Node', 'nodes'),
  peerSlices: resource<Objects.PeerSlice>('byway.dev/v1alpha1', 'PeerSlice', 'peerslices'),
  podAddresses: resource<Objects.PodAddressObject>('byway.dev/v1alpha1', 'PodAddress', 'podaddresses'),
  podNetworks: resource<Objects.PodNetworkObject>('byway.dev/v1alpha1', 'PodNetwork', 'podnetworks'),
  pods: resource<Objects.Pod>('v1', 'Pod', 'pods'),
  policies: resource<Objects.MultiNetworkPolicy>(
    'k8s.cni.cncf.io/v1beta1',
    'MultiNetworkPolicy',
    'multi-networkpolicies',
  ),
  pools: resource<Objects.AddressPool>('byway.dev/v1alpha1', 'AddressPool', 'addresspools'),
  roleBindings: resource<Objects.RoleBinding>('rbac.authorization.k8s.io/v1', 'RoleBinding', 'rolebindings'),
  secrets: resource<Objects.Secret>('v1', 'Secret', 'secrets'),
  serviceAccounts: resource<Objects.ServiceAccount>('v1', 'ServiceAccount', 'serviceaccounts'),
  serviceCIDRs: resource<Objects.ServiceCIDR>('networking.k8s.io/v1', 'ServiceCIDR', 'servicecidrs'),
  services: resource<Objects.Service>('v1', 'Service', 'services'),
  slices: resource<Objects.EndpointSlice>('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices'),
  statefulSets: resource<Objects.StatefulSet>('apps/v1', 'StatefulSet', 'statefulsets'),
} as const;

export interface ResourcePath extends Partial<Objects.ObjectName> {
  readonly subresource?: 'status';
}

export function groupPathOf({ apiVersion }: Resource): string {
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}`;
}

export function pathOf(resource: Resource, { namespace, name, subresource }: ResourcePath): string {
  const scope = namespace === undefined ? [] : ['namespaces', namespace];
  const segments = [...scope, resource.plural, name, subresource].filter((segment) => segment !== undefined);
  return `${groupPathOf(resource)}/${segments.map(encodeURIComponent).join('/')}`;
}

/** The name that the resource's CustomResourceDefinition has. */
export function definitionNameOf({ apiVersion, plural }: Resource): string {
  return `${plural}.${apiVersion.split('/')[0] ?? ''}`;
}
