import type { AttachmentLookup } from '../../diagnosis/duplicate-addresses';
import type { ControllerCaches } from './caches';

export function attachmentLookupOf(caches: ControllerCaches): AttachmentLookup {
  return {
    networkOf: (attachment) => caches.networks.keyOf(attachment),
    attachment: (name) => caches.attachments.get(name),
    globalNamespacesOn: (node) => caches.agentLeaseOf(node)?.globalNamespaces,
  };
}
