import type { NetworkAttachmentDefinition } from '../../kube/objects';
import { readIpam, type Ipam } from '../../model/ipam';
import { Annotation } from '../../model/names';

export interface CachedAttachment {
  /** The device plugin's resource that a pod on it must request. */
  readonly resourceName?: string;
  readonly ipam: Ipam;
}

export function trimAttachment({ metadata, spec }: NetworkAttachmentDefinition): CachedAttachment {
  const resourceName = metadata.annotations?.[Annotation.ResourceName]?.trim();
  return { resourceName: resourceName === '' ? undefined : resourceName, ipam: readIpam(spec?.config) };
}
