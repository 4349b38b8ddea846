import { keyOf, type NetworkAttachmentDefinition } from '../../kube/objects';
import { invalidAllowedNamespaces, invalidConfig, unknownEntryKeys } from '../../model/attachment-mistakes';
import type { AttachmentName } from '../../model/attachment-name';
import { readIpam, type Ipam } from '../../model/ipam';
import { keyMistakes } from '../../model/metadata-keys';
import type { Mistake } from '../../model/mistake';
import { Annotation } from '../../model/names';
import { parentLinksOf } from '../../model/parent-links';

export interface CachedAttachment {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  /** The device plugin's resource that a pod on it must request. */
  readonly resourceName?: string;
  readonly ipam: Ipam;
  /** The nodes' links that its config names. */
  readonly parents: readonly string[];
  /** Why its config can't be used, if it can't. */
  readonly invalid?: Mistake;
  /** What is wrong with its annotations and labels, and with the keys of Byway's entry in its config. */
  readonly keyMistakes: readonly Mistake[];
}

export function trimAttachment({ metadata, spec }: NetworkAttachmentDefinition): CachedAttachment {
  const { namespace, name, uid, annotations = {} } = metadata;
  const resourceName = annotations[Annotation.ResourceName]?.trim();
  const badEntry = invalidAllowedNamespaces(annotations[Annotation.AllowedNamespaces]);
  return {
    namespace,
    name,
    uid,
    resourceName: resourceName === '' ? undefined : resourceName,
    ipam: readIpam(spec?.config),
    parents: parentLinksOf(spec?.config ?? ''),
    invalid: invalidConfig(keyOf(metadata) as AttachmentName, spec?.config),
    keyMistakes: [
      ...keyMistakes('NetworkAttachmentDefinition', metadata),
      ...(badEntry ? [badEntry] : []),
      ...unknownEntryKeys(spec?.config),
    ],
  };
}
