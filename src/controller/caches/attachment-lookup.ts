import type { AttachmentLookup } from '../../diagnosis/duplicate-addresses';
import { keyOf } from '../../kube/objects';
import { agentLeaseName } from '../../model/api/agent-lease';
import { SYSTEM_NAMESPACE } from '../../model/api/names';
import type { ControllerCaches } from './caches';

export function attachmentLookupOf(caches: ControllerCaches): AttachmentLookup {
  return {
    networkOf: (attachment) => caches.networks.keyOf(attachment),
    attachment: (name) => caches.attachments.get(name),
    globalNamespacesOn: (node) =>
      caches.agentLeases.get(keyOf({ namespace: SYSTEM_NAMESPACE, name: agentLeaseName(node) }))
        ?.globalNamespaces,
  };
}
