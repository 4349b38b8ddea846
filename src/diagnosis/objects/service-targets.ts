import type { AttachmentName } from '../../model/npwg/attachment-name';
import { isProtocol } from '../../model/net/protocol';
import type { TargetPorts } from '../../model/policy/target-ports';
import type { ServiceInfo } from './service';

/** What a Service's object says of the ports that it sends to. Without a selector, its slices say the rest. */
export interface TargetingService extends TargetPorts {
  readonly namespace: string;
  readonly uid: string;
  readonly attachment: AttachmentName;
}

export function targetingOf({
  namespace,
  name,
  uid,
  intent,
  ports,
}: Pick<ServiceInfo, 'namespace' | 'name' | 'uid' | 'intent' | 'ports'>): TargetingService | undefined {
  if (!intent.served) return undefined;
  const { attachment, backends, visibility } = intent;
  // An unreadable selector may mean any pod. So it closes the port on all, and opens it on none.
  if (backends.from === 'unreadable-annotation' && !visibility) return undefined;
  return {
    namespace,
    service: name,
    uid,
    attachment,
    visibility,
    selector: backends.from === 'slices' ? undefined : 'selector' in backends ? backends.selector : [],
    ports: ports.flatMap(({ protocol, target }) => {
      if (!isProtocol(protocol)) return [];
      return typeof target === 'number'
        ? { protocol, first: target, last: target }
        : { protocol, name: target };
    }),
  };
}
