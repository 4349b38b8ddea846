import { isContainerId } from '../container-id';
import { Annotation } from './names';

/**
 * The UID that the runtime knows a pod by, which for a static pod is not its mirror's. A pod's owner can set that
 * annotation too, so a match always needs the namespace and name as well.
 */
export function runtimeUidOf(metadata: {
  uid: string;
  annotations?: Readonly<Record<string, string>>;
}): string {
  const mirrored = metadata.annotations?.[Annotation.Mirror];
  return isContainerId(mirrored) ? mirrored : metadata.uid;
}
