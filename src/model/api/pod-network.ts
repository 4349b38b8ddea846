import { splitAttachmentName, type AttachmentName } from '../npwg/attachment-name';
import { append } from '../groups';
import {
  fromLabelSelector,
  type Labels,
  type LabelSelector,
  type Selector,
  selectsNamespace,
} from '../selector';

export interface PodNetworkSpec {
  /** Each `namespace/name`, or a `*` in place of the namespace. */
  readonly attachments: readonly string[];
  readonly attachmentNamespaceSelector?: LabelSelector;
  readonly serviceNamespaceSelector?: LabelSelector;
}

export interface PodNetwork {
  readonly name: string;
  readonly createdAt: string;
  readonly attachments: readonly string[];
  /** The namespaces that a `*` stands for. */
  readonly attachmentNamespaces: Selector;
  readonly serviceNamespaces: Selector;
}

/** A PodNetwork's name, or the `namespace/name` of an attachment that none claims. Only the latter has a slash. */
export type NetworkKey = string & { readonly brand: 'NetworkKey' };

/** Returns `undefined` for a namespace that is unknown. */
export type NamespaceLabels = (namespace: string) => Labels | undefined;

export function readPodNetwork(object: {
  readonly metadata: { readonly name: string; readonly creationTimestamp?: string };
  readonly spec: PodNetworkSpec;
}): PodNetwork {
  return {
    name: object.metadata.name,
    createdAt: object.metadata.creationTimestamp ?? '',
    attachments: object.spec.attachments,
    attachmentNamespaces: fromLabelSelector(object.spec.attachmentNamespaceSelector),
    serviceNamespaces: fromLabelSelector(object.spec.serviceNamespaceSelector),
  };
}

/** Which attachments are one network. Make a new one when a PodNetwork changes; labels are read at each call. */
export class Networks {
  readonly #labelsOf: NamespaceLabels;
  readonly #byEntry = new Map<string, PodNetwork[]>();

  constructor(podNetworks: Iterable<PodNetwork>, labelsOf: NamespaceLabels) {
    this.#labelsOf = labelsOf;
    for (const network of podNetworks) {
      for (const entry of network.attachments) append(this.#byEntry, entry, network);
    }
  }

  /** The PodNetworks that list the attachment, oldest first. It belongs to the first. */
  claimants(attachment: AttachmentName): PodNetwork[] {
    const { namespace, name } = splitAttachmentName(attachment);
    const exact = this.#byEntry.get(attachment) ?? [];
    const wild =
      this.#byEntry
        .get(`*/${name}`)
        ?.filter((network) => selectsNamespace(network.attachmentNamespaces, this.#labelsOf(namespace))) ??
      [];
    // Creation times are whole seconds, so the name settles a tie.
    return [...new Set([...exact, ...wild])].sort((a, b) =>
      a.createdAt + a.name < b.createdAt + b.name ? -1 : 1,
    );
  }

  keyOf(attachment: AttachmentName): NetworkKey {
    return (this.claimants(attachment)[0]?.name ?? attachment) as NetworkKey;
  }

  /** Whether a Service in `namespace` may be published on the attachment's network. */
  mayPublish(attachment: AttachmentName, namespace: string): boolean {
    return selectsNamespace(
      this.claimants(attachment)[0]?.serviceNamespaces ?? [],
      this.#labelsOf(namespace),
    );
  }
}
