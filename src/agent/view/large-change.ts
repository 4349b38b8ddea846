import { familyOf } from '../../model/net/address';
import { countEndpoints, type ProxiedService } from '../../proxy/services/service';

/** So many ports and backends may keep each pod's kernel busy for milliseconds. */
const LARGE = 1000;

export interface ServiceChange {
  readonly before?: ProxiedService;
  readonly after?: ProxiedService;
}

/** `earlier` is all that the network had. Any growth may overflow a pod's maps, which are then loaded anew. */
export function isLarge(changes: readonly ServiceChange[], earlier: readonly ProxiedService[]): boolean {
  const before = sizeOf(changes.flatMap((change) => change.before ?? []));
  const after = sizeOf(changes.flatMap((change) => change.after ?? []));
  return Math.max(before, after, after > before ? sizeOf(earlier) : 0) >= LARGE;
}

/** Counts no further than it matters. */
function sizeOf(services: readonly ProxiedService[]): number {
  let size = 0;
  for (const { vips } of services) {
    for (const { address, ports } of vips)
      for (const { backends } of ports) size += 1 + countEndpoints(backends, familyOf(address));
    if (size >= LARGE) break;
  }
  return size;
}
