import { isDnsLabel, isDnsSubdomain } from '../net/dns-name';

/** A NetworkAttachmentDefinition's `namespace/name`, both parts valid as Kubernetes names. */
export type AttachmentName = string & { readonly brand: 'AttachmentName' };

export function isAttachmentName(value: unknown): value is AttachmentName {
  if (typeof value !== 'string') return false;
  const [namespace = '', name = '', ...rest] = value.split('/');
  return rest.length === 0 && isDnsLabel(namespace) && isDnsSubdomain(name);
}

/** Reads `[namespace/]name`, with any spaces around the parts. */
export function parseAttachmentName(text: string, defaultNamespace: string): AttachmentName | undefined {
  const parts = text.split('/').map((part) => part.trim());
  const qualified = (parts.length === 1 ? [defaultNamespace, ...parts] : parts).join('/');
  return isAttachmentName(qualified) ? qualified : undefined;
}

export function splitAttachmentName(attachment: AttachmentName): { namespace: string; name: string } {
  const slash = attachment.indexOf('/');
  return { namespace: attachment.slice(0, slash), name: attachment.slice(slash + 1) };
}
