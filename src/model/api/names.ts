/** Names that tools outside this repository rely on. */

export const SYSTEM_NAMESPACE = 'byway-system';
export const GATEWAY_NAMESPACE = 'byway-gateways';
export const CONTROLLER_LEASE = 'byway-controller';
/** The executable's name in `CNI_PATH`, as a meta-plugin and as an IPAM plugin. */
export const PLUGIN_TYPE = 'byway';
export const DEFAULT_STATE_DIR = '/var/lib/cni/byway';
/** Tells Byway as an IPAM plugin, through the delegate that calls it, which state directory the meta-plugin has. */
export const STATE_DIR_VARIABLE = 'BYWAY_STATE_DIR';

/** Our managed-by value, and our field manager. */
export const MANAGER = 'byway.dev';
export const KUBERNETES_SLICE_MANAGER = 'endpointslice-controller.k8s.io';
/** That of multus-service, which Byway replaces. */
export const LEGACY_SLICE_MANAGER = 'multus-endpointslice-controller.npwg.k8s.io';
/** What a `loadBalancerClass` of ours begins with. */
export const CLASS_PREFIX = 'byway.dev/';
/** Keeps one of Byway's own objects while something uses it. */
export const FINALIZER = 'byway.dev/in-use';
export const PROXY_NAME = 'multus-proxy';
/** An IngressClass's `spec.controller`. */
export const INGRESS_CONTROLLER = 'byway.dev/ingress';
/** The ClusterRole that Ingresses' proxies have in their own namespace. */
export const INGRESS_PROXY_ROLE = 'byway-ingress-proxy';

export const Label = {
  ProxyName: 'service.kubernetes.io/service-proxy-name',
  ServiceName: 'kubernetes.io/service-name',
  SliceManagedBy: 'endpointslice.kubernetes.io/managed-by',
  AddressManagedBy: 'ipaddress.kubernetes.io/managed-by',
  Balancer: 'byway.dev/balancer',
  /** `bgp`, on a gateway pod that speaks it. */
  Announcer: 'byway.dev/announcer',
  Class: 'byway.dev/class',
  Reservation: 'byway.dev/reservation',
  Dmz: 'byway.dev/dmz',
  /** On an EndpointSlice that has a guest among its endpoints. */
  Guests: 'byway.dev/guests',
  AddressRecords: 'byway.dev/address-records',
  /** On all that is made for Ingresses: the name of the proxies' Deployment. */
  IngressProxy: 'byway.dev/ingress-proxy',
} as const;

/** KubeVirt gives a launcher pod the UID of its VirtualMachineInstance. */
export const INSTANCE_LABEL = 'kubevirt.io/created-by';
export const ZONE_LABEL = 'topology.kubernetes.io/zone';

export const Annotation = {
  Networks: 'k8s.v1.cni.cncf.io/networks',
  NetworkStatus: 'k8s.v1.cni.cncf.io/network-status',
  ResourceName: 'k8s.v1.cni.cncf.io/resourceName',
  ServiceNetwork: 'k8s.v1.cni.cncf.io/service-network',
  PolicyFor: 'k8s.v1.cni.cncf.io/policy-for',
  IngressClass: 'kubernetes.io/ingress.class',
  DefaultIngressClass: 'ingressclass.kubernetes.io/is-default-class',
  /** On a proxy's copy of an Ingress: the original's name. */
  CopyOf: 'byway.dev/copy-of',
  Selector: 'byway.dev/selector',
  Visibility: 'byway.dev/visibility',
  Portals: 'byway.dev/portals',
  Gateways: 'byway.dev/gateways',
  Claim: 'byway.dev/claim',
  AllowedNamespaces: 'byway.dev/allowed-namespaces',
  PodStatus: 'byway.dev/pod-status',
  /** A static pod's own UID, on its mirror pod. */
  Mirror: 'kubernetes.io/config.mirror',
  DefaultNetwork: 'v1.multus-cni.io/default-network',
} as const;

/** The capability by which a plugin asks its runtime for the pod's annotations. */
export const POD_ANNOTATIONS = 'io.kubernetes.cri.pod-annotations';
