import type { Daemon } from '../../kube/daemon';
import type { Informer } from '../../kube/informer';
import { InformerGroup } from '../../kube/informer-group';
import {
  keyOf,
  type LoadBalancer,
  type NetworkAttachmentDefinition,
  type Pod,
  type PodAddressObject,
} from '../../kube/objects';
import { Resources } from '../../kube/resources';
import type { Store } from '../../kube/store';
import { ADOPTED_ATTACHMENTS } from '../../model/api/adopted-attachments';
import { type PodAddressInfo, trimPodAddress } from '../../diagnosis/objects/pod-address';
import { portsOf } from '../../diagnosis/objects/service';
import { targetingOf, type TargetingService } from '../../diagnosis/objects/service-targets';
import {
  Annotation,
  KUBERNETES_SLICE_MANAGER,
  Label,
  MANAGER,
  PROXY_NAME,
  ZONE_LABEL,
} from '../../model/api/names';
import { readPeerSlice } from '../../model/api/peer-slice';
import { type PodNetwork, readPodNetwork } from '../../model/api/pod-network';
import { parseAllowedNamespaces } from '../../model/npwg/attachment-access';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { type Ipam, readIpam } from '../../model/npwg/ipam';
import { type PolicyInfo, readPolicy } from '../../model/policy/read-policy';
import type { Labels } from '../../model/selector';
import { readServiceIntent } from '../../model/service/intent';
import { readSlice, type Slice } from '../../proxy/services/endpoint-slices';
import { readServiceSpec, type ServiceSpec } from '../../proxy/services/resolve';
import { type Balancer, readBalancer } from './balancer';
import { type LocalPod, readPod } from './local-pod';

export interface Attachment {
  readonly name: AttachmentName;
  readonly uid: string;
  readonly generation: number;
  readonly config: string;
  readonly ipam: Ipam;
  readonly resourceName?: string;
  readonly allowedNamespaces: readonly string[];
}

/** What one node's agent watches. */
export class AgentCaches extends InformerGroup {
  readonly services: Store<ServiceSpec>;
  /** Headless Services too. */
  readonly targeting: Store<TargetingService>;
  readonly policies: Store<PolicyInfo>;
  readonly peerSlices: Store<ReturnType<typeof readPeerSlice>>;
  readonly slices: Store<Slice>;
  readonly attachments: Informer<Attachment, NetworkAttachmentDefinition>;
  readonly balancers: Informer<Balancer, LoadBalancer>;
  readonly podNetworks: Store<PodNetwork>;
  readonly namespaces: Store<Labels>;
  /** This node alone. */
  readonly nodes: Store<{ uid: string; zone: string | undefined }>;
  /** This node's pods. */
  readonly pods: Informer<LocalPod, Pod>;
  readonly podAddresses: Informer<PodAddressInfo, PodAddressObject>;
  /** The IPAddresses of load balancers, by the address's text. */
  readonly poolAddresses: Informer<object>;
  /** The data of that ConfigMap. */
  readonly adoptedAttachments: Store<Readonly<Record<string, string>>>;

  constructor(daemon: Daemon, nodeName: string) {
    super(daemon);
    const services = this.watch({
      resource: Resources.services,
      labelSelector: `${Label.ProxyName}=${PROXY_NAME}`,
      trim: (service) => ({
        spec: readServiceSpec(service),
        targeting: targetingOf({
          ...service.metadata,
          intent: readServiceIntent(service),
          ports: portsOf(service),
        }),
      }),
    });
    this.services = services.select(({ spec }) => spec);
    this.targeting = services.select(({ targeting }) => targeting);
    this.policies = this.watch({ resource: Resources.policies, optional: true, trim: readPolicy });
    this.peerSlices = this.watch({ resource: Resources.peerSlices, optional: true, trim: readPeerSlice });
    this.slices = this.watch({
      resource: Resources.slices,
      // A slice that a user wrote may carry no label but its Service's name.
      labelSelector: `${Label.ServiceName},${Label.SliceManagedBy}!=${KUBERNETES_SLICE_MANAGER}`,
      trim: readSlice,
    });
    this.attachments = this.watch({
      resource: Resources.attachments,
      optional: true,
      trim: ({ metadata, spec }): Attachment => ({
        name: keyOf(metadata) as AttachmentName,
        uid: metadata.uid,
        generation: metadata.generation ?? 0,
        config: spec?.config ?? '',
        ipam: readIpam(spec?.config),
        resourceName: metadata.annotations?.[Annotation.ResourceName]?.trim(),
        allowedNamespaces: parseAllowedNamespaces(metadata.annotations?.[Annotation.AllowedNamespaces]),
      }),
    });
    this.balancers = this.watch({ resource: Resources.balancers, optional: true, trim: readBalancer });
    this.podNetworks = this.watch({ resource: Resources.podNetworks, optional: true, trim: readPodNetwork });
    this.namespaces = this.watch({
      resource: Resources.namespaces,
      metadataOnly: true,
      trim: ({ metadata }) => metadata.labels ?? {},
    });
    this.nodes = this.watch({
      resource: Resources.nodes,
      fieldSelector: `metadata.name=${nodeName}`,
      metadataOnly: true,
      trim: ({ metadata }) => ({ uid: metadata.uid, zone: metadata.labels?.[ZONE_LABEL] }),
    });
    this.pods = this.watch({
      resource: Resources.pods,
      fieldSelector: `spec.nodeName=${nodeName}`,
      trim: readPod,
    });
    this.podAddresses = this.watch({
      resource: Resources.podAddresses,
      optional: true,
      trim: trimPodAddress,
    });
    this.poolAddresses = this.watch({
      resource: Resources.ipAddresses,
      labelSelector: `${Label.AddressManagedBy}=${MANAGER}`,
      optional: true,
      metadataOnly: true,
      trim: () => ({}),
    });
    this.adoptedAttachments = this.watch({
      resource: Resources.configMaps,
      namespace: ADOPTED_ATTACHMENTS.namespace,
      fieldSelector: `metadata.name=${ADOPTED_ATTACHMENTS.name}`,
      trim: ({ data = {} }) => data,
    });
  }

  /** The names of the balancers whose gateways join an attachment. */
  balancersOn(attachment: string): string[] {
    return this.balancers.entries().flatMap(([name, { network }]) => (network === attachment ? name : []));
  }
}
