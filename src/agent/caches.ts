import type { Daemon } from '../kube/daemon';
import { Informer, type InformerOptions } from '../kube/informer';
import { type Loop, runTogether } from '../kube/loops';
import type { KubeObject, NetworkAttachmentDefinition } from '../kube/objects';
import { Resources } from '../kube/resources';
import type { Store } from '../kube/store';
import { Annotation, KUBERNETES_SLICE_MANAGER, Label, PROXY_NAME } from '../model/names';
import { type PodNetwork, readPodNetwork } from '../model/pod-network';
import type { Labels } from '../model/selector';
import { readServiceSpec, type ServiceSpec } from '../proxy/resolve';
import { readSlice, type Slice } from '../proxy/slices';
import { type LocalPod, readPod } from './pods';

export interface Attachment {
  readonly config: string;
  readonly resourceName?: string;
}

/** What one node's agent watches. */
export class Caches {
  readonly services: Store<ServiceSpec>;
  readonly slices: Store<Slice>;
  readonly attachments: Informer<Attachment, NetworkAttachmentDefinition>;
  readonly podNetworks: Store<PodNetwork>;
  readonly namespaces: Store<Labels>;
  /** This node alone. */
  readonly nodes: Store<{ uid: string; zone: string | undefined }>;
  /** This node's pods. */
  readonly pods: Store<LocalPod>;
  readonly #daemon: Daemon;
  readonly #informers: { readonly run: Loop; readonly synced: Promise<void> }[] = [];

  constructor(daemon: Daemon, nodeName: string) {
    this.#daemon = daemon;
    this.services = this.watch({
      resource: Resources.services,
      labelSelector: `${Label.ProxyName}=${PROXY_NAME}`,
      trim: readServiceSpec,
    });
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
        config: spec?.config ?? '',
        resourceName: metadata.annotations?.[Annotation.ResourceName]?.trim(),
      }),
    });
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
      trim: ({ metadata }) => ({ uid: metadata.uid, zone: metadata.labels?.['topology.kubernetes.io/zone'] }),
    });
    this.pods = this.watch({
      resource: Resources.pods,
      fieldSelector: `spec.nodeName=${nodeName}`,
      trim: readPod,
    });
  }

  /** Adds an informer. Call it before `run`. */
  watch<T extends object, Raw extends KubeObject>(options: InformerOptions<Raw, T>): Informer<T, Raw> {
    const informer = new Informer(this.#daemon, options);
    this.#informers.push(informer);
    return informer;
  }

  async synced(): Promise<void> {
    await Promise.all(this.#informers.map(({ synced }) => synced));
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(
      signal,
      this.#informers.map((informer) => informer.run.bind(informer)),
    );
  }
}
