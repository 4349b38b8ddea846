import { keyOf, type NetworkAttachmentDefinition } from '../../kube/objects';
import { parseAllowedNamespaces } from '../../model/npwg/attachment-access';
import {
  invalidAllowedNamespaces,
  invalidConfig,
  invalidJson,
  unknownEntryKeys,
  unsupportedMode,
} from '../attachment-problems';
import { cniNameOf } from '../../model/npwg/attachment-config';
import type { AttachmentName } from '../../model/npwg/attachment-name';
import { readIpam, type Ipam } from '../../model/npwg/ipam';
import { keyProblems } from '../../model/api/metadata-keys';
import type { Problem } from '../../model/problem';
import { Annotation } from '../../model/api/names';
import { isIpvlan, parentLinksOf, sharedLinkOf } from '../../model/npwg/parent-links';

export interface AttachmentInfo {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly generation: number;
  /** The device plugin's resource that a pod on it must request. */
  readonly resourceName?: string;
  /** Its config's `name`, or else its own. */
  readonly cniName: string;
  readonly ipam: Ipam;
  /** The nodes' links that its config names. */
  readonly parents: readonly string[];
  /** The nodes' link that its pods share with those of any other attachment that names it. */
  readonly sharedLink?: string;
  readonly isIpvlan: boolean;
  readonly allowedNamespaces: readonly string[];
  /** Why its config can't be used, if it can't. */
  readonly invalid?: Problem;
  /** Why only Byway can use it, and not Multus. */
  readonly invalidJson?: Problem;
  /** Why its pods can't be clients of Services. */
  readonly unsupportedMode?: Problem;
  /** What is wrong with its annotations and labels, and with the keys of Byway's entry in its config. */
  readonly keyProblems: readonly Problem[];
}

export function trimAttachment({ metadata, spec }: NetworkAttachmentDefinition): AttachmentInfo {
  const { namespace, name, uid, annotations = {} } = metadata;
  const config = spec?.config;
  const resourceName = annotations[Annotation.ResourceName]?.trim();
  const badEntry = invalidAllowedNamespaces(annotations[Annotation.AllowedNamespaces]);
  const key = keyOf(metadata) as AttachmentName;
  const invalid = invalidConfig(key, config);
  return {
    namespace,
    name,
    uid,
    generation: metadata.generation ?? 0,
    resourceName: resourceName === '' ? undefined : resourceName,
    cniName: cniNameOf(config, name),
    ipam: readIpam(config),
    parents: parentLinksOf(config ?? ''),
    sharedLink: sharedLinkOf(config ?? ''),
    isIpvlan: isIpvlan(config ?? ''),
    allowedNamespaces: parseAllowedNamespaces(annotations[Annotation.AllowedNamespaces]),
    invalid,
    invalidJson: invalid ? undefined : invalidJson(key, config),
    unsupportedMode: unsupportedMode(key, config),
    keyProblems: [
      ...keyProblems('NetworkAttachmentDefinition', metadata),
      ...(badEntry ? [badEntry] : []),
      ...unknownEntryKeys(config),
    ],
  };
}
